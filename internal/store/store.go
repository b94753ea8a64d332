// Package store keeps ordered spaces of keys and values, in memory or on disk.
// It knows nothing of items or tables.
//
// Each [Space] is cut into partitions, each with a lock and a B-tree buffer. In
// memory the buffers are the data. On disk they are a write buffer over the sorted
// runs in one bbolt file: a write is appended to the log and applied to the
// buffers, a checkpoint makes a run of the buffers, and merges keep the runs few.
//
// The store takes every lock itself. All changes go through [Store.Write], and
// reads through a [Reader]. Either is followed by [Store.Wait].
//
// The lock order is: compacting, reserving, merging, checkpointing, the gate,
// partitions, then either the log or the file.
package store

import (
	"cmp"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dynabolt/dynabolt/internal/store/kv"
	"github.com/dynabolt/dynabolt/internal/store/seal"
	"github.com/dynabolt/dynabolt/internal/store/vfs"
)

// These are shared with the store's layers, and described in package kv.
//
//nolint:revive // one comment serves all
type (
	Entry    = kv.Entry
	Span     = kv.Span
	SpaceID  = kv.SpaceID
	Position = kv.Position
	Tally    = kv.Tally
)

// Options configure a store on disk.
type Options struct {
	// BufferSize bounds the bytes in the buffers, and those in each log file.
	// A checkpoint starts when either is half used.
	BufferSize int64
	NoSync     bool // acknowledge writes once the operating system has them
	ReadOnly   bool
	Logger     *slog.Logger // not nil

	// Wrapper, unless nil, holds the key of an encrypted store.
	Wrapper seal.Wrapper

	// Prepare, unless nil, is called before Open writes entries to a file, so that it
	// can say which spaces are read by key.
	Prepare func(*Store)
	// Migrating, unless nil, is told how far the migration of an old file has come.
	Migrating Progress

	// Tap, unless nil, gets all that is written to the log or recovered from it.
	Tap Tap

	// Tests set these.
	FS          vfs.FS // nil means the operating system
	SegmentSize int    // 0 means the usual
}

// Store is a set of spaces. It is safe for concurrent use.
type Store struct {
	// gate is held shared by writers, and exclusively by whoever needs a moment
	// with no write in flight.
	gate    sync.RWMutex
	closed  atomic.Bool
	closing sync.Mutex
	done    chan struct{} // closed when closed is set

	spacesMu sync.Mutex
	spaces   []*Space // by id

	disk    *disk // nil in memory
	wrapper atomic.Pointer[seal.Wrapper]
}

// NewMemory returns an empty store with nothing underneath.
func NewMemory() *Store { return &Store{done: make(chan struct{})} }

// Space returns the space with an id, which starts empty. Partitions of a space
// that is mostly read by key keep a hash lookup beside their tree.
func (s *Store) Space(id SpaceID, readByKey bool) *Space {
	s.spacesMu.Lock()
	defer s.spacesMu.Unlock()
	i, found := s.findLocked(id)
	if !found {
		s.spaces = slices.Insert(s.spaces, i, newSpace(s, id))
	}
	space := s.spaces[i]
	if readByKey {
		space.readByKey.Store(true)
	}
	return space
}

func (s *Store) allSpaces() []*Space { return s.spacesIn(0, math.MaxUint32) }

// spacesIn returns the spaces with ids from first through last, in order.
func (s *Store) spacesIn(first, last SpaceID) []*Space {
	s.spacesMu.Lock()
	defer s.spacesMu.Unlock()
	from, _ := s.findLocked(first)
	to, found := s.findLocked(last)
	if found {
		to++
	}
	return slices.Clone(s.spaces[from:to])
}

func (s *Store) findLocked(id SpaceID) (int, bool) {
	return slices.BinarySearchFunc(s.spaces, id, func(space *Space, id SpaceID) int { return cmp.Compare(space.id, id) })
}

func (s *Store) forget(space *Space) {
	s.spacesMu.Lock()
	defer s.spacesMu.Unlock()
	if i, found := s.findLocked(space.id); found {
		s.spaces = slices.Delete(s.spaces, i, i+1)
	}
}

// Quiesce runs fn, which must not write, with no write in flight. It returns the
// position of the last write that fn could see.
func (s *Store) Quiesce(fn func()) Position {
	s.gate.Lock()
	defer s.gate.Unlock()
	fn()
	if s.disk == nil {
		return 0
	}
	return s.disk.log.End()
}

// Wait returns once the log is durable through position. It must not be called
// with a partition locked.
func (s *Store) Wait(position Position) error {
	if position == 0 {
		return nil
	}
	return s.disk.log.Wait(position)
}

// OnDisk reports whether the store has a file.
func (s *Store) OnDisk() bool { return s.disk != nil }

// Closed reports whether Close has been called.
func (s *Store) Closed() bool { return s.closed.Load() }

// ReadOnly reports whether the store was opened only to be read, or has a [Follower].
func (s *Store) ReadOnly() bool { return s.disk != nil && s.disk.ReadOnly || s.Following() }

// Done returns a channel that Close closes.
func (s *Store) Done() <-chan struct{} { return s.done }

// Close refuses new calls and waits for those in flight. On disk it then moves
// everything into the file and removes the log. A second call waits for the first.
func (s *Store) Close() error {
	s.closing.Lock()
	defer s.closing.Unlock()
	s.gate.Lock()
	again := s.closed.Swap(true)
	s.gate.Unlock()
	if again {
		return nil
	}
	close(s.done)
	if s.disk == nil {
		return nil
	}
	return s.disk.close()
}

// withoutReaders runs fn while no partition is being read or written.
func (s *Store) withoutReaders(fn func() error) error {
	s.gate.Lock()
	defer s.gate.Unlock()
	return s.withEveryPartition(fn)
}

// withEveryPartition is withoutReaders for a caller that holds the gate exclusively.
func (s *Store) withEveryPartition(fn func() error) error {
	// Readers hold one partition, or one of a table and then one of a later space.
	spaces := s.allSpaces()
	each := func(do func(*sync.RWMutex)) {
		for _, space := range spaces {
			for i := range space.partitions {
				do(&space.partitions[i].mu)
			}
		}
	}
	each((*sync.RWMutex).Lock)
	defer each((*sync.RWMutex).Unlock)
	return fn()
}
