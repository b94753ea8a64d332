package store

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dynabolt/dynabolt/internal/nocopy"
	"github.com/dynabolt/dynabolt/internal/store/kv"
	"github.com/dynabolt/dynabolt/internal/store/wal"
)

// A store that nobody reads needs no buffers. Its follower only lists the entries, which
// stay where the records have them, and a checkpoint sorts each list.

// A listedEntry is one version of a key.
type listedEntry struct {
	head   uint32 // of the key, which settles most comparisons
	serial uint32 // among those of its space
	Entry
}

// listedBytes is about the size of a listedEntry.
const listedBytes = 48

// Collect is like Apply but several times as quick, for a store that is read only after a
// Checkpoint. Until then the record must not change. Space 0 is applied at once, so that
// [Options.Prepare] can read it.
func (f *Follower) Collect(record wal.Records) error {
	if f.listed == nil {
		f.listed = map[SpaceID][]listedEntry{}
	}
	var grown int64
	err := record.Borrow(func(logged wal.Mutation) {
		space := f.disk.store.Space(logged.Space, false)
		m := Mutation{Partition: space.Partition(logged.Key), Entry: logged.Entry, OldSize: logged.OldSize}
		if logged.Space == 0 || m.dropsSpace() {
			m.Entry = m.Clone()
			grown += m.apply(inFile, nil)
			return
		}
		m.account()
		list := f.listed[logged.Space]
		f.listed[logged.Space] = append(list, listedEntry{kv.Head(m.Key), uint32(len(list)), m.Entry})
		grown += listedBytes
	})
	f.disk.buffered.Add(grown)
	return err
}

// sortListed sorts the lists that have been collected, each in a goroutine of its own, so that
// the first is written while the others are sorted. Each leaves only the last version of a key.
func (f *Follower) sortListed() map[SpaceID]chan []listedEntry {
	sorted := map[SpaceID]chan []listedEntry{}
	for id, list := range f.listed {
		done := make(chan []listedEntry, 1)
		sorted[id] = done
		go func() {
			slices.SortFunc(list, compareListed)
			done <- slices.CompactFunc(list, func(a, b listedEntry) bool { return a.head == b.head && a.Key == b.Key })
		}()
	}
	f.listed = nil
	return sorted
}

// compareListed puts the last version of a key first.
func compareListed(a, b listedEntry) int {
	if a.head != b.head {
		return cmp.Compare(a.head, b.head)
	}
	return cmp.Or(strings.Compare(a.Key, b.Key), cmp.Compare(b.serial, a.serial))
}

// writeListed is writeFrozen for a space's sorted list.
func (f *flusher) writeListed(space *Space, list []listedEntry) error {
	// The entries lie all over the records, and each would be a miss of the cache.
	const together, usualBytes = 16, 512
	hashed := space.hashed.Load()
	for entries := range slices.Chunk(list, together) {
		for _, e := range entries {
			nocopy.Prefetch(nocopy.Start(e.Key), len(e.Key))
			nocopy.Prefetch(nocopy.Start(e.Value), min(len(e.Value), usualBytes))
		}
		for _, e := range entries {
			if err := f.writeEntry(space.id, e.Entry, hashed); err != nil {
				return err
			}
		}
	}
	return nil
}
