package store

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dynabolt/dynabolt/internal/dberr"
	"github.com/dynabolt/dynabolt/internal/store/boltfile"
	"github.com/dynabolt/dynabolt/internal/store/datafile"
	"github.com/dynabolt/dynabolt/internal/store/format1"
	"github.com/dynabolt/dynabolt/internal/store/run"
	"github.com/dynabolt/dynabolt/internal/store/vfs"
	"github.com/dynabolt/dynabolt/internal/store/wal"
)

// Open opens the store at path, creates it if need be, and recovers it if it was not
// closed. Unless it is read-only, a file of format 1 is migrated first.
func Open(path string, options Options) (_ *Store, err error) {
	options.FS = cmp.Or[vfs.FS](options.FS, vfs.OS{})
	options.SegmentSize = cmp.Or(options.SegmentSize, run.SegmentSize)
	if options.ReadOnly {
		path, err = resolve(path)
	} else {
		path, err = createIfNone(path, options.FS, options.Wrapper)
	}
	if err != nil {
		return nil, err
	}
	bolt, err := boltfile.Open(path, options.FS, options.ReadOnly)
	if err != nil {
		return nil, err
	}
	d := newDisk(path, bolt, options)
	mark, err := d.load()
	if err == nil {
		d.attachTap()
		err = d.recover(mark)
	}
	if key := d.store.Key(); err == nil && key != nil && !d.ReadOnly {
		err = d.file.Load().StoreKey(key) // mends a slot, or ends a change that a crash cut short
	}
	switch {
	case err != nil:
		return nil, errors.Join(err, d.closeFile())
	case d.ReadOnly:
		return d.store, nil
	case d.legacy != nil:
		return Open(path, options) // which finds the migrated file
	}
	_ = vfs.RemoveAbandoned(d.FS, successorPath(path)) // Compact reports what is in its way
	d.stopped.Go(d.merger.run)
	return d.store, nil
}

func newDisk(path string, bolt *boltfile.File, options Options) *disk {
	d := &disk{
		Options: options, store: NewMemory(), path: path, bolt: bolt,
		line: newTurn(), reserving: newTurn(), checkpointing: newTurn(), compacting: newTurn(),
		checkpointDue: newWakeUp(), stop: make(chan struct{}),
	}
	d.store.disk = d
	d.store.wrapper.Store(&options.Wrapper)
	d.merger = merger{disk: d, turn: newTurn(), due: newWakeUp()}
	d.merger.leeway.Store(unpaced)
	d.paceWriters(0)
	return d
}

// load reads what the file says of itself and its spaces.
func (d *disk) load() (wal.Mark, error) {
	if err := d.loadFile(unlockWith(d.Wrapper)); err != nil {
		return wal.Mark{}, err
	}
	if d.legacy != nil {
		for _, id := range slices.Sorted(maps.Keys(d.legacy.Tallies)) {
			d.store.Space(id, false).setTally(d.legacy.Tallies[id])
		}
		return d.legacy.Mark, nil
	}
	file := d.file.Load()
	stored := file.Spaces()
	for _, id := range slices.Sorted(maps.Keys(stored)) { // so that each is added at the end
		space := d.store.Space(id, stored[id].Hashed)
		space.setTally(stored[id].Tally)
		space.markStored()
	}
	return file.Mark(), nil
}

// loadFile sets file or legacy.
func (d *disk) loadFile(unlock datafile.Unlock) error {
	pages, err := d.bolt.Pages()
	if err != nil {
		return err
	}
	format, err := pages.Format()
	if err != nil {
		return err
	}
	if format == 1 && unlock != nil {
		return dberr.ErrNotEncrypted
	}
	if format == 1 {
		d.legacy = format1.Read(pages)
		return cmp.Or(d.legacy.Damage...)
	}
	file, err := datafile.Load(d.bolt, pages, unlock)
	if err != nil {
		return err
	}
	file.Roomy = true
	d.file.Store(file)
	if pages.Damage != nil && !d.ReadOnly {
		// A power loss tore one header, and the next commit is the one that rewrites it.
		if _, err := file.Commit(datafile.Change{}); err != nil {
			return err
		}
	}
	return nil
}

// recover replays the log, if the file names one, into the buffers. Unless the store
// is read-only, it then leaves a clean file of the present format, and no log.
func (d *disk) recover(mark wal.Mark) error {
	log, err := d.replay(mark)
	if err != nil {
		return errors.Join(err, log.Close())
	}
	if d.Prepare != nil && (log != nil || d.legacy != nil) {
		d.Prepare(d.store)
	}
	switch {
	case d.ReadOnly:
		return log.Close()
	case d.legacy != nil:
		err = d.migrate(retireLog(mark))
	case log != nil:
		d.Logger.Info("recovering from the log", "records", d.log.End()-mark.Position)
		if err = d.checkpoint(retireLog); err != nil {
			err = fmt.Errorf("recovering from the log: %w", err)
		}
	}
	if err != nil {
		return errors.Join(err, log.Close())
	}
	return log.Remove(d.FS)
}

// replay applies the log that a mark names, if any, and returns its claims.
func (d *disk) replay(mark wal.Mark) (log wal.Claims, err error) {
	position := mark.Position
	defer func() {
		d.log = wal.New(position, d.store.Key(), d.NoSync, func(err error) { _ = d.fail(err) }, d.requirePaths)
	}()
	switch {
	case mark.Salt == 0 && d.ReadOnly:
		return nil, nil
	case mark.Salt == 0:
		return nil, wal.CheckFree(d.path)
	}
	if log, err = wal.Claim(d.path, !d.ReadOnly); err != nil {
		return nil, err
	}
	position, err = wal.Replay(d.path, log, mark, d.store.Key(), func(logged wal.Mutation) {
		m := Mutation{Partition: d.store.Space(logged.Space, false).Partition(logged.Key), Entry: logged.Entry, OldSize: logged.OldSize}
		d.buffered.Add(m.apply(inFile, nil))
	}, d.beginTap(mark))
	if err != nil {
		return log, err
	}
	if d.ReadOnly {
		_ = d.secure(log) // not every file that can be read can be synced
		return log, nil
	}
	if d.Tap != nil {
		return log, d.secure(log)
	}
	return log, d.secure(nil) // what is in the log is not shown until it is in the file
}

// secure makes durable what a killed process left with the operating system, in the
// file, its directory and some files of the log. A power loss could otherwise take back
// what is read or built on from now on.
func (d *disk) secure(log wal.Claims) error {
	return vfs.ChangeDir(d.FS, d.path, func() error {
		for _, c := range log {
			if err := d.FS.Sync(c.Handle); err != nil {
				return err
			}
		}
		return d.FS.Sync(d.bolt.Handle)
	})
}
