package filetest

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dynabolt/dynabolt"
	"github.com/dynabolt/dynabolt/internal/testing/dbtest"
)

const largeParcelBytes = 50_000

// stockLargeParcels is stockParcels for items that an index in a file only refers to.
func stockLargeParcels(t *testing.T, db *dynabolt.DB, n int) []parcel {
	table, parcels := stockParcels(t, db, n)
	for i := range parcels {
		parcels[i].Label += strings.Repeat(".", largeParcelBytes)
	}
	require.NoError(t, table.PutMany(t.Context(), parcels))
	return parcels
}

// requireIndexed requires a sound database whose indexes each have the parcels.
func requireIndexed(t *testing.T, db *dynabolt.DB, want []parcel) {
	t.Helper()
	requireParcels(t, db, "parcels", want)
	for _, index := range []string{"by-route", "by-weight"} {
		require.ElementsMatch(t, want, mustAll(t, viewOf[parcel](t, db, "parcels").Index(index).Scan()))
	}
}

func TestAFileHoldsALargeItemOnce(t *testing.T) {
	const n = 40
	path := dbtest.Path(t)
	db := dbtest.Open(t, path)
	parcels := stockLargeParcels(t, db, n)
	require.NoError(t, db.CreateIndex(t.Context(), "parcels", globalOn("later", "route")))
	require.NoError(t, db.Close())
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Less(t, info.Size(), int64(n*largeParcelBytes*135/100))
	requireIndexed(t, dbtest.Open(t, path), parcels)
}

// An index has copies in memory and references in a file, and a backup keeps either.
func TestLargeItemsMoveBetweenMemoryAndFiles(t *testing.T) {
	ctx, path := t.Context(), dbtest.Path(t)
	db := dbtest.Memory(t)
	parcels := stockLargeParcels(t, db, 6)
	change := func(db *dynabolt.DB, p *parcel) {
		p.Label += "changed"
		require.NoError(t, viewOf[parcel](t, db, "parcels").Put(ctx, *p))
		requireIndexed(t, db, parcels)
	}
	require.NoError(t, db.Backup(ctx, path))
	db = dbtest.Open(t, path)
	change(db, &parcels[0])
	change(db, &parcels[1])
	require.NoError(t, db.Close())

	db, err := dynabolt.Load(ctx, path)
	require.NoError(t, err)
	change(db, &parcels[1])
	require.NoError(t, db.Close())
}

func TestDamageToALargeItemIsToldThroughItsIndex(t *testing.T) {
	path := dbtest.Path(t)
	db := dbtest.Open(t, path)
	parcels := stockLargeParcels(t, db, 6)
	require.NoError(t, db.Close())
	rewriteFile(t, path, func(data []byte) []byte {
		at := bytes.Index(data, []byte(parcels[4].Label))
		clear(data[at-at%4096:][:4096]) // with its key
		return data
	})

	report, saved := salvaged(t, path)
	found := parcelsIn(t, saved, "parcels")
	assert.NotContains(t, found, 4)
	assert.Equal(t, []int64{int64(len(found)), int64(len(parcels) - len(found))}, []int64{report.Items, report.Lost})
	var named []dynabolt.Item
	for _, problem := range report.Problems {
		named = append(named, problem.Key)
	}
	assert.Contains(t, named, parcels[4].keyItem(t))

	_, err := viewOf[parcel](t, dbtest.Open(t, path), "parcels").Index("by-route").Query(parcels[4].Route).First(t.Context())
	require.ErrorIs(t, err, dynabolt.ErrCorrupt)
}
