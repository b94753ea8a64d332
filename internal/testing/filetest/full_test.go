package filetest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/dynabolt/dynabolt"
	"github.com/dynabolt/dynabolt/internal/backend"
	"github.com/dynabolt/dynabolt/internal/core"
	"github.com/dynabolt/dynabolt/internal/store/vfs"
	"github.com/dynabolt/dynabolt/internal/testing/dbtest"
)

// A smallDisk has a fixed amount of room. It fails the test if a commit takes room that
// was not reserved.
type smallDisk struct {
	vfs.OS
	t    *testing.T
	size int64

	mu       sync.Mutex
	reserved map[string]int64
}

func (d *smallDisk) Reserve(f *os.File, length int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	total := length
	for name, reserved := range d.reserved {
		if name != f.Name() {
			total += reserved
		}
	}
	if total > d.size {
		return syscall.ENOSPC
	}
	d.reserved[f.Name()] = length
	return nil
}

func (d *smallDisk) Remove(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.reserved, path)
	return os.Remove(path)
}

func (d *smallDisk) Commit(tx *bbolt.Tx) error {
	db := tx.DB()
	db.NoSync, db.NoGrowSync = true, true
	if err := tx.Commit(); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return db.View(func(tx *bbolt.Tx) error {
		assert.LessOrEqual(d.t, tx.Size(), max(d.reserved[db.Path()], 256<<10))
		return nil
	})
}

func TestAFullDiskLetsItsUserFreeRoom(t *testing.T) {
	ctx := t.Context()
	_, open := onSmallDisk(t)
	db, table := open()
	first := fillDisk(t, table, 0)
	require.Greater(t, first, 500)
	require.NoError(t, db.Close())

	db, table = open()
	first += fillDisk(t, table, first)
	require.EqualValues(t, first, mustDescribe(t, db, "items").Items)
	for i := range first / 2 {
		require.NoError(t, table.Delete(ctx, dynabolt.KeyOf("p", 2*i)))
	}
	assert.Greater(t, fillDisk(t, table, first), first/4, "after deleting half")

	require.NoError(t, db.DeleteTable(ctx, "items"))
	assert.Greater(t, fillDisk(t, schemaless(t, db, keyedByPKNumber), 0), first/2, "after deleting the table")
	require.NoError(t, errOf(db.Check(ctx)))
}

// crowd has another program take all the room that is left.
func (d *smallDisk) crowd() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.size = 0
	for _, reserved := range d.reserved {
		d.size += reserved
	}
}

// onSmallDisk returns a disk, and a function that opens a database on it.
func onSmallDisk(t *testing.T) (*smallDisk, func() (*dynabolt.DB, *itemTable)) {
	disk := &smallDisk{t: t, size: 40 << 20, reserved: map[string]int64{}}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return disk, func() (*dynabolt.DB, *itemTable) {
		db := dbtest.Open(t, filepath.Join(dir, "a.db"), dynabolt.Option(core.WithFS(disk)), dynabolt.NoSync())
		return db, schemaless(t, db, keyedByPKNumber)
	}
}

// fillDisk puts items until there is no room, and returns how many it has stored.
func fillDisk(t *testing.T, table *itemTable, from int) (stored int) {
	for ; ; stored++ {
		item := toItem(t, attrs{"pk": "p", "sk": from + stored, "text": strings.Repeat("x", 20_000)})
		if err := table.Put(t.Context(), item); err != nil {
			require.ErrorIs(t, err, syscall.ENOSPC)
			require.NotErrorIs(t, err, dynabolt.ErrFailed)
			return stored
		}
	}
}

func TestAWriteTooLargeForTheDiskIsRefusedWhole(t *testing.T) {
	disk, open := onSmallDisk(t)
	db, table := open()
	put := func(ctx context.Context) (err error) {
		for i := 0; i < 40 && err == nil; i++ {
			err = table.Put(ctx, toItem(t, attrs{"pk": "p", "sk": i, "text": strings.Repeat("x", 300_000)}))
		}
		return err
	}
	disk.size = 8 << 20
	err := db.Transact(t.Context(), put)
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.NotErrorIs(t, err, dynabolt.ErrFailed)
	require.Zero(t, mustDescribe(t, db, "items").Items)

	disk.size = 80 << 20
	require.NoError(t, db.Transact(t.Context(), put))
	require.EqualValues(t, 40, mustDescribe(t, db, "items").Items)
}

func TestADiskThatOthersKeepFullLetsItsUserFreeRoom(t *testing.T) {
	disk, open := onSmallDisk(t)
	db, table := open()
	stored := fillDisk(t, table, 0)
	for round := range 3 {
		disk.crowd()
		require.NoError(t, db.Close())
		disk.crowd()
		db, table = open()
		for i := round; i < stored; i += 3 {
			require.NoError(t, table.Delete(t.Context(), dynabolt.KeyOf("p", i)))
		}
		disk.crowd()
		stored += fillDisk(t, table, stored)
	}
}

func TestACopyOfATableThatDoesNotFitFailsAlone(t *testing.T) {
	ctx, source := t.Context(), dbtest.Memory(t)
	wide := schemaless(t, source, keyedByPKNumber)
	for i := range 10 {
		require.NoError(t, source.CreateIndex(ctx, "items", dbtest.GlobalOn(fmt.Sprint("copy", i), "pk")))
	}
	for i := range 160 {
		require.NoError(t, wide.Put(ctx, toItem(t, attrs{"pk": "p", "sk": i, "text": strings.Repeat("x", 15_000)})))
	}
	backup := dbtest.Path(t)
	require.NoError(t, source.Backup(ctx, backup))

	disk, open := onSmallDisk(t)
	disk.size = 8 << 20
	db, table := open()
	err := db.RestoreTable(ctx, backup, "items", "restored")
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.NotErrorIs(t, err, dynabolt.ErrFailed)
	require.NoError(t, table.Put(ctx, toItem(t, attrs{"pk": "p", "sk": 1})))
	require.NoError(t, errOf(db.Check(ctx)))
}

func TestADefinitionThatDoesNotFitFailsAlone(t *testing.T) {
	disk, open := onSmallDisk(t)
	disk.size = 8 << 20
	db, _ := open()
	b := (*core.DB)(db).Backend()
	large, err := b.Schema(t.Context(), "items")
	require.NoError(t, err)
	large = large.Clone()
	large.Stream.Start(backend.ViewBoth)
	for i := 0; err == nil; i++ {
		large.Name, large.Tags = fmt.Sprint("table", i), map[string]string{"padding": strings.Repeat("x", 600_000<<(4*i))}
		err = b.CreateTable(t.Context(), *large)
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.NotErrorIs(t, err, dynabolt.ErrFailed)
	require.NoError(t, errOf(db.Check(t.Context())))
	require.NoError(t, db.Close())
}
