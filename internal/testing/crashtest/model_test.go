package crashtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dynabolt/dynabolt"
	"github.com/dynabolt/dynabolt/internal/testing/dbtest"
)

// Each writer takes numbered steps. A step is one transaction that changes some
// of the writer's records and stores its number in another table, so that
// number says exactly what the records must be.
const (
	writers = 3
	slots   = 24
)

type record struct {
	Shelf  string `dynamodbav:"shelf"  dynabolt:"partition"`
	Slot   int    `dynamodbav:"slot"   dynabolt:"sort"`
	Step   int    `dynamodbav:"step"   dynabolt:"by-step:local"`
	Colour string `dynamodbav:"colour" dynabolt:"by-colour:partition"` // sparse
	Body   string `dynamodbav:"body"`                                  // empty in a deletion
}

func (r record) id() string { return fmt.Sprint(r.Shelf, "/", r.Slot) }

type head struct {
	Writer int `dynamodbav:"writer" dynabolt:"partition"`
	Step   int `dynamodbav:"step"`
}

// The tables, and an index that comes and goes.
const (
	recordsTable = "records"
	headsTable   = "heads"
	scratchTable = "scratch"
	lateIndex    = "by-slot"
)

// changes returns what a step does to the records.
func changes(writer, step int) []record {
	random := rand.New(rand.NewPCG(uint64(writer), uint64(step)))
	var list []record
	for _, slot := range random.Perm(slots)[:random.IntN(6)] {
		r := record{Shelf: fmt.Sprint(writer, "-", slot%8), Slot: slot, Step: step, Colour: []string{"", "red", "green", "blue"}[random.IntN(4)]}
		if random.IntN(5) > 0 {
			r.Body = strings.Repeat(fmt.Sprintf("%d:%d ", writer, step), 1+random.IntN(4<<random.IntN(9)))
			if random.IntN(40) == 0 { // so that indexes refer to it, and it has two checksums
				r.Body += strings.Repeat(".", 17_000)
			}
		}
		list = append(list, r)
	}
	return list
}

// recordsAfter returns the records that there are after each writer's steps.
func recordsAfter(steps [writers]int) map[string]record {
	records := map[string]record{}
	for writer, last := range steps {
		for step := range last {
			for _, r := range changes(writer, step+1) {
				records[r.id()] = r
				if r.Body == "" {
					delete(records, r.id())
				}
			}
		}
	}
	return records
}

// A promise is what the database has acknowledged, or has let a read see.
type promise struct {
	Steps  [writers]int
	Exists map[string]bool // of tables and indexes; it says nothing of the rest
	Backup *[writers]int   // the steps in the backup, if one was made
}

// verify reopens the database in dir, and reports how it breaks a promise or
// disagrees with itself.
func (m mode) verify(ctx context.Context, dir string, p promise) error {
	if p.Backup != nil {
		if err := m.verifyFile(ctx, filepath.Join(dir, backupName), promise{Steps: *p.Backup}); err != nil {
			return fmt.Errorf("the backup: %w", err)
		}
	}
	if err := m.verifyFile(ctx, filepath.Join(dir, dbName), p); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, dbName+"-compacting")); err == nil {
		return errors.New("an interrupted compaction's file is left behind")
	}
	return nil
}

func (m mode) verifyFile(ctx context.Context, path string, p promise) (err error) {
	db, err := dynabolt.Open(path, withFS(hasty{}), m.option())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := verifySchema(ctx, db, p); err != nil {
		return err
	}
	t, err := openTables(ctx, db)
	if err != nil {
		return err
	}
	return t.verify(ctx, p)
}

func verifySchema(ctx context.Context, db *dynabolt.DB, p promise) error {
	names, err := db.ListTables(ctx)
	if slices.Contains(names, recordsTable) {
		var info dynabolt.TableInfo
		info, err = db.DescribeTable(ctx, recordsTable)
		for _, ix := range info.Indexes {
			names = append(names, ix.Name)
		}
	}
	for name, exists := range p.Exists {
		if err == nil && slices.Contains(names, name) != exists {
			err = fmt.Errorf("whether %s exists was promised to be %t", name, exists)
		}
	}
	return err
}

func (t tables) verify(ctx context.Context, p promise) (err error) {
	var steps [writers]int
	for writer := range steps {
		if steps[writer], err = t.step(ctx, writer); err != nil {
			return err
		}
		if steps[writer] < p.Steps[writer] {
			return fmt.Errorf("writer %d is at step %d, but %d was promised", writer, steps[writer], p.Steps[writer])
		}
	}
	want := recordsAfter(steps)
	info, err := t.db.DescribeTable(ctx, recordsTable)
	if err != nil {
		return err
	}
	if err := compare(ctx, t.records.Scan(), want, info.Items, info.Bytes); err != nil {
		return fmt.Errorf("the table after steps %v: %w", steps, err)
	}
	for _, ix := range info.Indexes {
		if ix.Building { // opening a table waits for the indexes that it declares
			if _, err := dynabolt.OpenTable[record](ctx, t.db, recordsTable, dynabolt.WithIndex(ix.IndexSpec)); err != nil {
				return err
			}
			return t.verify(ctx, p)
		}
		indexed := maps.Clone(want)
		maps.DeleteFunc(indexed, func(_ string, r record) bool { return ix.Name == "by-colour" && r.Colour == "" })
		if err := compare(ctx, t.records.Index(ix.Name).Scan(), indexed, ix.Items, ix.Bytes); err != nil {
			return fmt.Errorf("index %s after steps %v: %w", ix.Name, steps, err)
		}
	}
	if _, err := t.db.Check(ctx); err != nil {
		return err
	}
	return t.replayStream(ctx, want)
}

// replayStream checks that the stream rebuilds the table, with no change missing
// or repeated. It adds a record, to mark the stream's end.
func (t tables) replayStream(ctx context.Context, want map[string]record) error {
	end := record{Shelf: "end", Body: "end"}
	if err := t.records.Put(ctx, end); err != nil {
		return err
	}
	orZero := func(r *record) record { return *cmp.Or(r, &record{}) }
	rebuilt, last := map[string]record{}, dynabolt.Oldest
	for c, err := range t.records.Changes(ctx, dynabolt.Oldest) {
		if err != nil {
			return err
		}
		id := orZero(cmp.Or(c.New, c.Old)).id()
		if last != dynabolt.Oldest && c.Position != dbtest.Past(last, 1) || orZero(c.Old) != rebuilt[id] {
			return fmt.Errorf("the stream's change %s, to %s, does not follow from those before", c.Position, id)
		}
		if orZero(c.New) == end {
			break
		}
		if last, rebuilt[id] = c.Position, orZero(c.New); c.New == nil {
			delete(rebuilt, id)
		}
	}
	if !maps.Equal(rebuilt, want) {
		return errors.New("the stream does not rebuild the table")
	}
	return nil
}

// compare checks a scan, and the tally that goes with it.
func compare(ctx context.Context, scan dynabolt.Query[record], want map[string]record, items, bytes int64) error {
	if items != int64(len(want)) {
		return fmt.Errorf("it counts %d items, not %d", items, len(want))
	}
	for r, err := range scan.All(ctx) {
		if err != nil {
			return err
		}
		if expected := want[r.id()]; r != expected {
			return fmt.Errorf("%s is from step %d, not %d", r.id(), r.Step, expected.Step)
		}
		item, err := dynabolt.ItemOf(r)
		if err != nil {
			return err
		}
		if items, bytes = items-1, bytes-int64(item.Size()); r.Colour == "" && item.Get("colour").Kind() == dynabolt.KindString {
			bytes += int64(len("colour")) // an empty index key is not stored
		}
	}
	if items != 0 || bytes != 0 {
		return fmt.Errorf("its tally is off by %d items and %d bytes", items, bytes)
	}
	return nil
}
