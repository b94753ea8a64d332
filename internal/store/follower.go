package store

import (
	"fmt"
	"sync/atomic"

	"github.com/dynabolt/dynabolt/internal/dberr"
	"github.com/dynabolt/dynabolt/internal/store/boltfile"
	"github.com/dynabolt/dynabolt/internal/store/seal"
	"github.com/dynabolt/dynabolt/internal/store/vfs"
	"github.com/dynabolt/dynabolt/internal/store/wal"
)

var errFollowing = fmt.Errorf("%w: it is a standby until it is promoted", dberr.ErrReadOnly)

// A Follower changes a store by the records of another's log, while nothing else may
// write to it. It logs nothing, so a crash takes the store back to the last Checkpoint.
// It is for one goroutine, which must be done with it before the store is closed.
type Follower struct {
	// Watcher may be set between calls.
	Watcher Watcher

	disk    *disk
	batch   Batch
	listed  map[SpaceID][]listedEntry // by Collect
	merging atomic.Bool
}

// A Watcher keeps what it knows of a store in step with a [Follower]. All of its
// methods run with the gate held exclusively.
type Watcher interface {
	// Seal is [Write.Seal], for the mutations of one record.
	Seal(*Batch) error
	// Replace runs with every partition locked, as an image takes the place of all that
	// the store held. It gets the highest key in each space that has any.
	Replace(lastKeys map[SpaceID]string)
	// Publish follows either, with no partition locked.
	Publish() error
}

type noWatcher struct{}

func (noWatcher) Seal(*Batch) error          { return nil }
func (noWatcher) Replace(map[SpaceID]string) {}
func (noWatcher) Publish() error             { return nil }

// Create makes an empty copy of the database with an id and a data key, at a free path.
func Create(path string, id [16]byte, key *seal.Key) error {
	return createFile(path, vfs.OS{}, func(bolt *boltfile.File) error { return writeEmptyAs(bolt, id, key) })
}

// Follow returns the follower of a store in a file that has just been opened.
func (s *Store) Follow() *Follower {
	s.disk.following.Store(true)
	s.disk.log.StartAfter(0) // no read has anything to wait for
	return &Follower{Watcher: noWatcher{}, disk: s.disk}
}

// Following reports whether the store has a follower.
func (s *Store) Following() bool { return s.disk != nil && s.disk.following.Load() }

// Apply makes the changes of one record, which readers see whole.
func (f *Follower) Apply(record wal.Records) error {
	s := f.disk.store
	s.gate.Lock()
	defer s.gate.Unlock()
	if err := f.disk.writable(); err != nil {
		return err
	}
	if err := f.lockAndApply(record); err != nil {
		return err
	}
	return f.publish()
}

// publish fails the store if the watcher cannot keep up with it.
func (f *Follower) publish() error {
	if err := f.Watcher.Publish(); err != nil {
		return f.disk.fail(err)
	}
	return nil
}

// lockAndApply needs only one round of locks, since there is no other writer.
func (f *Follower) lockAndApply(record wal.Records) error {
	b := &f.batch
	defer b.reset()
	err := record.Mutations(func(logged wal.Mutation) {
		m := Mutation{Partition: f.disk.store.Space(logged.Space, false).Partition(logged.Key), Entry: logged.Entry, OldSize: logged.OldSize}
		b.Add(m)
		if !m.dropsSpace() {
			b.Lock(m.Partition)
		}
	})
	if err != nil {
		return err
	}
	b.locks.acquire()
	if err := f.Watcher.Seal(b); err != nil {
		return err
	}
	var grown int64
	for i := range b.Mutations {
		grown += b.Mutations[i].apply(inFile, nil)
	}
	f.disk.buffered.Add(grown)
	return nil
}

// NeedsCheckpoint reports whether the buffers are half full.
func (f *Follower) NeedsCheckpoint() bool { return f.disk.needsCheckpoint() }

// Checkpoint moves what has been applied into the file, whose point that then is.
func (f *Follower) Checkpoint(at Point) error {
	d := f.disk
	d.checkpointing.Lock()
	defer d.checkpointing.Unlock()
	if err := d.writable(); err != nil {
		return err
	}
	if d.Prepare != nil {
		d.Prepare(d.store)
	}
	spaces, change, err := d.freeze(wal.Mark{})
	if err == nil {
		change.Mark = at.mark()
		sorted := f.sortListed()
		err = d.flush(spaces, change, func(to *flusher, space *Space) error {
			if list := sorted[space.id]; list != nil {
				return to.writeListed(space, <-list)
			}
			return to.writeFrozen(space)
		})
	}
	if err != nil {
		return d.fail(err)
	}
	return nil
}

// Merge has the runs that checkpoints have added merged in the background, as far as is due.
func (f *Follower) Merge() {
	if !f.merging.Swap(true) {
		f.disk.stopped.Go(f.merge)
	}
}

func (p Point) mark() *wal.Mark { return &wal.Mark{Position: p.Position, Retired: p.Salt} }

func (f *Follower) merge() {
	m := &f.disk.merger
	m.turn.Lock()
	defer m.turn.Unlock()
	defer f.merging.Store(false)
	// The next Apply reports a failure.
	_ = m.catchUp(tier, m.wasteful, func() bool { return m.waiting.Load() == 0 && f.disk.writable() == nil })
}

// Promote ends the follower's use, straight after a Checkpoint. The store then takes
// writes, and gives them to a tap.
func (f *Follower) Promote(tap Tap) {
	d := f.disk
	d.Tap = tap
	d.log.StartAfter(d.store.Point().Position)
	d.following.Store(false)
}

// KeepStored is [Undo.Keep] for mutations that do not say what they replace, which
// replaced then reads. Their partitions are locked.
func (u *Undo) KeepStored(b *Batch, replaced func(*Batch, *Mutation) (value string, err error)) error {
	if u.stamp.Load() == 0 {
		return nil
	}
	for i := range b.Mutations {
		m := &b.Mutations[i]
		if m.dropsSpace() {
			continue
		}
		old, err := replaced(b, m)
		if err != nil {
			return err
		}
		m.Versioned, m.OldValue = true, old
	}
	u.Keep(b.Mutations, inFile)
	return nil
}

// Space returns the id of the space that the mutation changes.
func (m *Mutation) Space() SpaceID { return m.Partition.space.id }
