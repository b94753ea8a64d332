package filetest

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dynabolt/dynabolt"
	"github.com/dynabolt/dynabolt/internal/core"
	"github.com/dynabolt/dynabolt/internal/store"
	"github.com/dynabolt/dynabolt/internal/store/boltfile"
	"github.com/dynabolt/dynabolt/internal/testing/dbtest"
)

// The specimens are one database in each format, as a crash left it. Users have files
// like them, so a change that fails these tests needs a new format.
var specimens = []string{"format1", "format2", "format2-encrypted"}

func specimenArchive(name string) string { return "testdata/" + name + ".zip" }

func specimenKey(name string) dynabolt.Option {
	if strings.HasSuffix(name, "-encrypted") {
		return withKey(1)
	}
	return dynabolt.Option{}
}

// isPresent reports whether a specimen is of the format that this version writes.
func isPresent(name string) bool {
	return strings.HasPrefix(name, fmt.Sprint("format", boltfile.Format))
}

var rewriteSpecimen = flag.String("rewrite-specimen", "", "write the specimen with this `name`, of the present format, anew")

const (
	specimenAge   = 2 * time.Hour // by its clock, at the crash
	ordersInFile  = 100           // of which the first has expired
	ordersInAll   = 103
	specimenVotes = 12

	// The hash of this request is stored with its token.
	specimenRequest = `{"ClientRequestToken":"once","TransactItems":[{"Update":{"TableName":"blobs","Key":{"id":{"B":"AAH/"}},
		"UpdateExpression":"ADD hits :n","ExpressionAttributeValues":{":n":{"N":"1"}}}}]}`
)

var (
	specimenIndexes = []dynabolt.IndexSpec{
		{Name: "by-rank", Local: true, Partition: stringKeys("pk"), Sort: []dynabolt.KeyAttribute{dynabolt.NumberKey("rank")}, Projection: dynabolt.KeysOnly()},
		{Name: "by-status", Partition: stringKeys("status"), Projection: dynabolt.Include("city")},
		{Name: "by-place", Partition: stringKeys("region", "city"), Sort: []dynabolt.KeyAttribute{dynabolt.NumberKey("rank"), dynabolt.BinaryKey("code")}},
	}
	unfinishedIndex = globalOn("by-city", "city", "rank")
	voteRates       = dynabolt.Throughput{Read: 50, Write: 20}
	voteSharding    = dynabolt.ShardBy("sk", 4)
)

func stringKeys(names ...string) (keys []dynabolt.KeyAttribute) {
	for _, name := range names {
		keys = append(keys, dynabolt.StringKey(name))
	}
	return keys
}

// specimenOrder returns an item that expires two hours after the one before it, and
// is in "by-status" if i is even.
func specimenOrder(t *testing.T, i int) dynabolt.Item {
	order := attrs{
		"pk": fmt.Sprint("c\x00\x01é", i%40), "sk": i - 50, "rank": float64(i%9) - 4.5, "code": []byte{0, byte(i)},
		"region": fmt.Sprint("r", i%2), "city": fmt.Sprint("c", i%3), "expires": new(dbtest.Clock).Now().Unix() + int64(3600*(2*i+1)),
	}
	if i%2 == 0 {
		order["status"] = "open"
	}
	return toItem(t, order)
}

func specimenOrderKey(t *testing.T, i int) dynabolt.Key {
	order := specimenOrder(t, i)
	return dynabolt.KeyOf(order.Get("pk"), order.Get("sk"))
}

// specimenBlob has all ten types, and is longer than a page.
func specimenBlob(t *testing.T) dynabolt.Item {
	return toItem(t, attrs{
		"id": []byte{0, 1, 255}, "s": strings.Repeat("text", 2000), "n": dynabolt.Number("-1234567890.1234567890123456789012345678"),
		"bool": true, "null": nil, "l": []any{0, "", []any{false}}, "m": attrs{"k": attrs{"tiny": dynabolt.Number("1e-130")}},
		"ss": dynabolt.StringSet{"b", "a"}, "ns": dynabolt.NumberSet{"10", "-2", "9.9e125"}, "bs": dynabolt.BinarySet{{1}, {0, 0}},
	})
}

func specimenVote(t *testing.T, i int) dynabolt.Item { return toItem(t, attrs{"pk": "poll", "sk": i}) }

const ordersARN = `"ResourceArn":"arn:aws:dynamodb:us-east-1:123456789012:table/orders"`

// audit runs the specimen's trigger until it has caught up, and returns what it got.
func audit(t *testing.T, orders *itemTable) (got []dynabolt.Change[dynabolt.Item]) {
	running, err := orders.StartTrigger(t.Context(), dynabolt.Trigger[dynabolt.Item]{
		Name: "audit",
		Handle: func(_ context.Context, changes []dynabolt.Change[dynabolt.Item]) error {
			got = append(got, changes...)
			return nil
		},
	})
	require.NoError(t, err)
	require.NoError(t, running.CatchUp(t.Context()))
	running.Stop()
	return got
}

func writeSpecimen(t *testing.T, name string) {
	ctx, path, clock := t.Context(), dbtest.Path(t), new(dbtest.Clock)
	var syncsToCrash atomic.Int64
	image := fstest.MapFS{}
	db := dbtest.Open(t, path, specimenKey(name), dynabolt.WithClock(clock.Now), dynabolt.Option(core.WithFS(dbtest.WatchedDisk{BeforeSync: func() {
		if syncsToCrash.Add(-1) == 0 {
			for name, data := range filesBeside(t, path) {
				image[name] = &fstest.MapFile{Data: data, Mode: 0o600}
			}
		}
	}})))

	options := []dynabolt.TableOption{
		keyedByPKNumber, dynabolt.WithExpiry("expires"), dynabolt.WithStream(dynabolt.StreamNewAndOld), dynabolt.WithStreamRetention(time.Hour),
	}
	for _, spec := range specimenIndexes {
		options = append(options, dynabolt.WithIndex(spec))
	}
	orders := viewOf[dynabolt.Item](t, db, "orders", options...)
	for i := range ordersInFile {
		seed(t, orders, specimenOrder(t, i))
	}
	votes := viewOf[dynabolt.Item](t, db, "votes", keyedByPKNumber, dynabolt.WithThroughput(voteRates))
	for i := range specimenVotes {
		require.NoError(t, votes.Sharded(voteSharding).Put(ctx, specimenVote(t, i)))
	}
	seed(t, viewOf[dynabolt.Item](t, db, "blobs", dynabolt.WithKey(dynabolt.BinaryKey("id"))), specimenBlob(t))
	for _, name := range []string{"gone-from-file", "gone-in-log"} {
		seed(t, viewOf[dynabolt.Item](t, db, name, keyedByPK), attrs{"pk": name})
	}
	require.NoError(t, (*core.DB)(db).Store().Checkpoint())

	clock.Advance(specimenAge)
	require.NoError(t, db.Sweep(ctx))
	audit(t, orders)
	require.NoError(t, db.DeleteTable(ctx, "gone-from-file"))
	overWire(t, db, "TagResource", `{`+ordersARN+`,"Tags":[{"Key":"team","Value":"sales"}]}`, nil)
	overWire(t, db, "CreateBackup", `{"TableName":"blobs","BackupName":"nightly"}`, nil)
	const on, off = `{"StreamEnabled":true,"StreamViewType":"KEYS_ONLY"}`, `{"StreamEnabled":false}`
	for _, stream := range []string{on, off, on} { // which leaves a former stream
		overWire(t, db, "UpdateTable", `{"TableName":"blobs","StreamSpecification":`+stream+`}`, nil)
	}
	require.NoError(t, (*core.DB)(db).Store().Checkpoint())

	// The rest is only in the log.
	for i := ordersInFile; i < ordersInAll; i++ {
		seed(t, orders, specimenOrder(t, i))
	}
	require.NoError(t, errOf(orders.Update(ctx, specimenOrderKey(t, 2), dynabolt.Set("status", "paid"))))
	require.NoError(t, orders.Delete(ctx, specimenOrderKey(t, 3)))
	require.NoError(t, db.DeleteTable(ctx, "gone-in-log"))
	overWire(t, db, "TransactWriteItems", specimenRequest, nil)
	syncsToCrash.Store(store.Partitions / 2) // a backfill syncs for each partition
	require.NoError(t, db.CreateIndex(ctx, "orders", unfinishedIndex))
	packSpecimen(t, name, image)
}

func packSpecimen(t *testing.T, name string, files fs.FS) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	require.NoError(t, w.AddFS(files))
	require.NoError(t, w.Close())
	require.NoError(t, os.WriteFile(specimenArchive(name), archive.Bytes(), 0o600))
}

// unpackSpecimen returns the path of a copy, and a clock that stands at its crash.
func unpackSpecimen(t *testing.T, name string) (string, *dbtest.Clock) {
	archive, err := zip.OpenReader(specimenArchive(name))
	require.NoError(t, err)
	path, clock := dbtest.Path(t), new(dbtest.Clock)
	require.NoError(t, os.CopyFS(filepath.Dir(path), archive))
	require.NoError(t, archive.Close())
	clock.Advance(specimenAge)
	return path, clock
}

func requireLittleEndian(t *testing.T) {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		t.Skip("the specimen's bbolt pages are little-endian")
	}
}

func TestFormats(t *testing.T) {
	requireLittleEndian(t)
	require.True(t, slices.ContainsFunc(specimens, isPresent))
	if isPresent(*rewriteSpecimen) && slices.Contains(specimens, *rewriteSpecimen) {
		writeSpecimen(t, *rewriteSpecimen)
	}
	for _, name := range specimens {
		t.Run(name, func(t *testing.T) { testFormat(t, name) })
	}
}

func testFormat(t *testing.T, name string) {
	key := specimenKey(name)
	t.Run("read-only", func(t *testing.T) {
		path, clock := unpackSpecimen(t, name)
		before := filesBeside(t, path)
		defer func() { assert.Equal(t, before, filesBeside(t, path)) }()
		db := dbtest.Open(t, path, key, dynabolt.WithClock(clock.Now), dynabolt.ReadOnly())
		assertSpecimen(t, db)
		assertSpecimenStream(t, db)
		stats, err := db.Stats(t.Context())
		require.NoError(t, err)
		assert.Positive(t, stats.BufferUsed, "the log was replayed")
		info := mustDescribe(t, db, "orders")
		unfinished := info.Indexes[len(specimenIndexes)]
		assert.True(t, unfinished.Building)
		assert.Positive(t, unfinished.Items)
		assert.Less(t, unfinished.Items, info.Items)
	})
	t.Run("writable", func(t *testing.T) {
		path, clock := unpackSpecimen(t, name)
		var last dynabolt.Progress
		db := dbtest.Open(t, path, key, dynabolt.WithClock(clock.Now), dynabolt.WithOpenProgress(func(p dynabolt.Progress) { last = p }))
		assert.Equal(t, !isPresent(name), last.Stage == dynabolt.StageMigrate && last.Done == last.Total)
		orders := viewOf[dynabolt.Item](t, db, "orders", dynabolt.WithIndex(unfinishedIndex)) // which waits for it
		assert.ElementsMatch(t, liveOrders(t), mustAll(t, orders.Index(unfinishedIndex.Name).Scan()))
		overWire(t, db, "TransactWriteItems", specimenRequest, nil) // which must not count again
		assertSpecimen(t, db)
		changes := assertSpecimenStream(t, db)
		assert.Equal(t, changes[1:], audit(t, orders), "the trigger resumes")

		var listed struct{ BackupSummaries []struct{ BackupArn string } }
		overWire(t, db, "ListBackups", `{}`, &listed)
		overWire(t, db, "RestoreTableFromBackup", `{"TargetTableName":"items","BackupArn":"`+listed.BackupSummaries[0].BackupArn+`"}`, nil)
		assert.Equal(t, []dynabolt.Item{specimenBlob(t)}, mustAll(t, schemaless(t, db).Scan()))

		clock.Advance(time.Hour)
		require.NoError(t, db.Sweep(t.Context()))
		assert.EqualValues(t, len(liveOrders(t))-1, mustDescribe(t, db, "orders").Items, "one more has expired")
		require.NoError(t, errOf(db.Check(t.Context())))
	})
	t.Run("loaded", func(t *testing.T) {
		path, clock := unpackSpecimen(t, name)
		db, err := dynabolt.Load(t.Context(), path, key, dynabolt.WithClock(clock.Now))
		require.NoError(t, err)
		assertSpecimen(t, db)
		assertSpecimenStream(t, db)
		require.NoError(t, db.Close())
	})
	t.Run("restored", func(t *testing.T) {
		path, clock := unpackSpecimen(t, name)
		restored := dbtest.Path(t)
		require.NoError(t, dynabolt.Restore(t.Context(), path, restored, key))
		db := dbtest.Open(t, restored, key, dynabolt.WithClock(clock.Now), dynabolt.ReadOnly())
		assertSpecimen(t, db)
		assertSpecimenStream(t, db)
	})
	t.Run("salvaged", func(t *testing.T) {
		path, clock := unpackSpecimen(t, name)
		saved := dbtest.Path(t)
		report, err := dynabolt.Salvage(t.Context(), path, saved, key)
		require.NoError(t, err)
		assert.Zero(t, report.Lost+report.Doubtful)
		db := dbtest.Open(t, saved, key, dynabolt.WithClock(clock.Now))
		assertSpecimen(t, db)
		system, err := (*core.DB)(db).Backend().SystemTables(t.Context())
		require.NoError(t, err)
		assert.Len(t, system, 2, "the backup and the tokens, and nothing of the old streams")
	})
}

func liveOrders(t *testing.T) []dynabolt.Item {
	orders := []dynabolt.Item{specimenOrder(t, 1), specimenOrder(t, 2).With("status", toValue(t, "paid"))}
	for i := 4; i < ordersInAll; i++ {
		orders = append(orders, specimenOrder(t, i))
	}
	return orders
}

// assertSpecimen looks at the tables, their settings and every item.
func assertSpecimen(t *testing.T, db *dynabolt.DB) {
	ctx := t.Context()
	report, err := db.Check(ctx)
	require.NoError(t, err)
	assert.EqualValues(t, len(liveOrders(t))+specimenVotes+1, report.Items)
	tables, err := db.ListTables(ctx)
	require.NoError(t, err)
	assert.Equal(t, []string{"blobs", "orders", "votes"}, tables)

	orders, info := viewOf[dynabolt.Item](t, db, "orders"), mustDescribe(t, db, "orders")
	assert.Equal(t, []any{"expires", dynabolt.StreamNewAndOld, new(dbtest.Clock).Now()}, []any{info.Expiry, info.Stream, info.Created})
	for i, spec := range specimenIndexes {
		assert.Equal(t, spec, info.Indexes[i].IndexSpec)
	}
	assert.ElementsMatch(t, liveOrders(t), mustAll(t, orders.Scan()))
	for _, order := range liveOrders(t) {
		assert.Equal(t, order, mustGet(t, orders, dynabolt.KeyOf(order.Get("pk"), order.Get("sk"))))
	}
	assert.Equal(t, "31 -49 -9", column(mustAll(t, orders.Index("by-rank").Query("c\x00\x01é1")), "sk"))
	assert.Equal(t, []dynabolt.Item{toItem(t, attrs{"pk": "c\x00\x01é2", "sk": -48, "status": "paid", "city": "c2"})},
		mustAll(t, orders.Index("by-status").Query("paid")))
	assert.Equal(t, "-32 -14 4 22 40", column(mustAll(t, orders.Index("by-place").Query("r0", "c0").Equal(-4.5)), "sk"))

	assert.Equal(t, voteRates, mustDescribe(t, db, "votes").Throughput)
	for i := range specimenVotes {
		vote, err := viewOf[dynabolt.Item](t, db, "votes").Sharded(voteSharding).Get(ctx, dynabolt.KeyOf("poll", i))
		require.NoError(t, err)
		assert.Equal(t, specimenVote(t, i), vote)
	}
	assert.Equal(t, []dynabolt.Item{specimenBlob(t).With("hits", toValue(t, 1))}, mustAll(t, viewOf[dynabolt.Item](t, db, "blobs").Scan()))

	var wire struct {
		Tags            []struct{ Key, Value string }
		BackupSummaries []struct{ TableName, BackupName string }
	}
	overWire(t, db, "ListTagsOfResource", `{`+ordersARN+`}`, &wire)
	overWire(t, db, "ListBackups", `{}`, &wire)
	assert.Contains(t, fmt.Sprint(wire.Tags), "{team sales}")
	assert.Equal(t, "[{blobs nightly}]", fmt.Sprint(wire.BackupSummaries))
}

// assertSpecimenStream looks at the changes that were not trimmed, and returns them.
func assertSpecimenStream(t *testing.T, db *dynabolt.DB) (changes []dynabolt.Change[dynabolt.Item]) {
	order := func(i int) *dynabolt.Item { return new(specimenOrder(t, i)) }
	want := []dynabolt.Change[dynabolt.Item]{
		{Kind: dynabolt.Removed, Old: order(0), Expired: true},
		{Kind: dynabolt.Inserted, New: order(ordersInFile)},
		{Kind: dynabolt.Inserted, New: order(ordersInFile + 1)},
		{Kind: dynabolt.Inserted, New: order(ordersInFile + 2)},
		{Kind: dynabolt.Modified, Old: order(2), New: &liveOrders(t)[1]},
		{Kind: dynabolt.Removed, Old: order(3)},
	}
	var listed struct{ Streams []struct{ TableName string } }
	overWire(t, db, "ListStreams", `{}`, &listed)
	assert.Equal(t, "{[{blobs} {blobs} {orders}]}", fmt.Sprint(listed))

	orders := viewOf[dynabolt.Item](t, db, "orders")
	stats, err := db.Stats(t.Context())
	require.NoError(t, err)
	require.Len(t, stats.Triggers, 1)
	require.EqualValues(t, len(want)-1, stats.Triggers[0].Behind)
	first := stats.Triggers[0].Position

	for c, err := range orders.Changes(t.Context(), dynabolt.Oldest) {
		require.NoError(t, err)
		w := want[len(changes)]
		w.Position, w.Key, w.Time = dbtest.Past(first, len(changes)), c.Key, c.Time
		assert.Equal(t, w, c)
		assert.WithinDuration(t, new(dbtest.Clock).Now().Add(specimenAge), c.Time, 0)
		if changes = append(changes, c); len(changes) == len(want) {
			break
		}
	}
	for _, err := range orders.Changes(t.Context(), dbtest.Past(first, -2)) {
		require.ErrorIs(t, err, dynabolt.ErrTrimmed)
	}
	return changes
}
