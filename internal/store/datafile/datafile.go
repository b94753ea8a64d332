// Package datafile is a database's file: sorted runs, whose segments bbolt stores.
//
// bbolt is the allocator and the atomic commit. A segment is a blob, which is read
// through a memory map of the package's own, with no bbolt transaction and no lock. So
// a segment that has left the runs is deleted only once its user says that nothing
// reads it any more, and no version has it pinned.
package datafile

import (
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"github.com/dynabolt/dynabolt/internal/store/boltfile"
	"github.com/dynabolt/dynabolt/internal/store/kv"
	"github.com/dynabolt/dynabolt/internal/store/run"
	"github.com/dynabolt/dynabolt/internal/store/seal"
	"github.com/dynabolt/dynabolt/internal/store/vfs"
	"github.com/dynabolt/dynabolt/internal/store/wal"
)

// A File is an open file of the present format. It is safe for concurrent use.
type File struct {
	runs atomic.Pointer[run.Stack]
	room atomic.Int64 // see Room
	live atomic.Pointer[kv.Tally]

	ballast atomic.Int64
	key     atomic.Pointer[seal.Key]

	bolt     *boltfile.File
	pageSize int64
	// Roomy has the file grow by more than it needs, as suits one that is in use. A
	// copy ends with its last page.
	Roomy bool

	mu sync.Mutex // is held through each commit, and guards the rest
	manifest
	slots     [2]uint64 // their pages, once an encrypted file has them
	spaces    map[kv.SpaceID]Space
	segments  map[uint64]*storedSegment // all that take room
	garbage   []*storedSegment          // those that are to be deleted
	mapping   *vfs.Map
	users     int // of the mapping: the file until it is closed, and each version
	closed    bool
	inherited bool  // whether it was loaded, and has not been synced since
	failure   error // of a commit or sync, after which there is no other

	length, reserved, segmentBytes int64
}

// NewID returns the id of a new database.
func NewID() (id [16]byte) {
	_, _ = rand.Read(id[:]) // never fails
	return id
}

// Create makes an empty bbolt file a database, or a copy of the one with that id. It is
// encrypted unless key is nil.
func Create(bolt *boltfile.File, id [16]byte, key *seal.Key) *File {
	f := newFile(bolt, &contents{key: key, spaces: map[kv.SpaceID]Space{}, segments: map[uint64]*storedSegment{}}, boltfile.PageSize)
	f.id, f.nextSegment = id, 1
	f.runs.Store(new(run.Stack))
	return f
}

func newFile(bolt *boltfile.File, c *contents, pageSize int64) *File {
	f := &File{bolt: bolt, pageSize: pageSize, manifest: c.manifest, slots: c.slots, spaces: c.spaces, segments: c.segments, users: 1}
	f.key.Store(c.key)
	f.mapping = vfs.NewMap(bolt.Handle)
	var live kv.Tally
	for _, space := range c.spaces {
		addLive(&live, space, +1)
	}
	f.live.Store(&live)
	return f
}

// Load reads a database from its pages. It does not close the file if it fails.
func Load(bolt *boltfile.File, pages *boltfile.Pages, unlock Unlock) (*File, error) {
	c, err := readContents(pages, unlock)
	if err != nil {
		return nil, err
	}
	if c.damage != nil {
		return nil, c.damage[0]
	}
	f := newFile(bolt, c, pages.PageSize())
	f.length, f.inherited = pages.Length(), true
	for _, s := range c.segments {
		if err := f.attach(s); err != nil {
			return nil, errors.Join(err, f.mapping.Close())
		}
	}
	stack := c.stack()
	f.runs.Store(&stack)
	// What no run has, a crash left: the start of a checkpoint, or a merge's input.
	unlisted := maps.Clone(c.segments)
	for s := range stack.Segments {
		delete(unlisted, s.ID)
	}
	f.garbage = slices.Collect(maps.Values(unlisted))
	f.countRoom()
	return f, nil
}

func (f *File) bytesOf(s *run.Segment) int64 {
	return int64(boltfile.BlobPages(s.Length(), f.pageSize)) * f.pageSize
}

// attach points a segment at its bytes in the file.
func (f *File) attach(s *storedSegment) error {
	data, err := f.mapping.Bytes(int64(s.page)*f.pageSize+boltfile.BlobOffset, s.Length())
	s.Attach(data)
	f.segments[s.ID] = s
	f.segmentBytes += f.bytesOf(s.Segment)
	return err
}

// Runs returns the runs as they are now. Their segments stay readable until they have
// been retired and then released.
func (f *File) Runs() run.Stack { return *f.runs.Load() }

// ID returns the database's id.
func (f *File) ID() [16]byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.id
}

// Mark returns the file's place in its log.
func (f *File) Mark() wal.Mark {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.mark
}

// Spaces returns the spaces as of the mark.
func (f *File) Spaces() map[kv.SpaceID]Space {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.spaces)
}

// Space says whether a space is in use as of the mark, and whether it is hashed.
func (f *File) Space(id kv.SpaceID) (live, hashed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	space, live := f.spaces[id]
	return live, space.Hashed
}

// SyncInherited makes durable what a killed process left of the file with the operating
// system. Until then, a commit could overwrite pages that the disk's last header needs.
func (f *File) SyncInherited() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.syncInherited()
}

func (f *File) syncInherited() error {
	if f.inherited && f.failure == nil {
		f.inherited, f.failure = false, f.bolt.FS.Sync(f.bolt.Handle)
	}
	return f.failure
}

// NewBuilder returns a builder of segments for the file, of at most some bytes.
func (f *File) NewBuilder(limit int) *run.Builder { return run.NewBuilder(limit, f.Key()) }

// A Change is what one commit does. Every part may be left out.
type Change struct {
	// Segment is finished and stored, as of a position in the log.
	Segment *run.Builder
	Newest  kv.Position
	// Runs returns the runs that follow from the present ones and the segment.
	Runs func(present run.Stack, added *run.Segment) run.Stack

	Mark    *wal.Mark
	Spaces  map[kv.SpaceID]Space // those that are new or have changed
	Dropped []kv.SpaceID
}

// Commit makes a change, whole or not at all, and deletes what garbage it can. It
// returns the segment that it added. After an error the file is not written again.
//
// bbolt has two header pages, and silently uses the older if the newer is damaged. So
// a new mark is committed twice, after which the log that the old one named can go.
func (f *File) Commit(change Change) (added *run.Segment, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	added, err = f.commit(change)
	if err == nil && change.Mark != nil {
		_, err = f.commit(Change{})
	}
	return added, err
}

func (f *File) commit(change Change) (added *run.Segment, _ error) {
	key := f.Key()
	if key != nil && f.slots[0] == 0 && f.failure == nil {
		f.failure = f.addSlots()
	}
	if err := f.syncInherited(); err != nil {
		return nil, err
	}
	next, runs := f.manifest, f.Runs()
	if change.Segment != nil && !change.Segment.Empty() {
		added = change.Segment.Finish(next.nextSegment, change.Newest)
		next.nextSegment++
	}
	if change.Runs != nil {
		runs = change.Runs(runs, added)
	}
	if change.Mark != nil {
		next.mark = *change.Mark
	}
	f.eachSpaceChange(change, func(id kv.SpaceID, space Space, sign int64) { next.spacesSum += uint64(sign) * space.digest(id) })
	deleted, kept := f.sortGarbage()

	err := f.bolt.Update(f.slack(), func(tx *bbolt.Tx) error {
		return errors.Join(putManifest(tx, next.encode(runs, key)), putSpaces(tx, key, change), putSegments(tx, key, added, deleted))
	})
	if err == nil {
		err = f.locate(added)
	}
	if err != nil {
		f.failure = err
		return nil, err
	}

	live := f.Live()
	f.eachSpaceChange(change, func(_ kv.SpaceID, space Space, sign int64) { addLive(&live, space, sign) })
	f.live.Store(&live)
	if len(change.Spaces) > 0 || len(change.Dropped) > 0 {
		f.spaces = maps.Clone(f.spaces) // versions share it
	}
	maps.Copy(f.spaces, change.Spaces)
	for _, id := range change.Dropped {
		delete(f.spaces, id)
	}
	for _, s := range deleted {
		delete(f.segments, s.ID)
		f.segmentBytes -= f.bytesOf(s.Segment)
	}
	f.manifest, f.garbage = next, kept
	f.runs.Store(&runs)
	f.countRoom()
	return added, nil
}

// eachSpaceChange calls fn with -1 for each record that a change removes or replaces,
// and with +1 for each that it writes.
func (f *File) eachSpaceChange(change Change, fn func(id kv.SpaceID, space Space, sign int64)) {
	for _, id := range slices.AppendSeq(slices.Clone(change.Dropped), maps.Keys(change.Spaces)) {
		if old, ok := f.spaces[id]; ok {
			fn(id, old, -1)
		}
	}
	for id, space := range change.Spaces {
		fn(id, space, +1)
	}
}

// sortGarbage says which of the garbage can be deleted now. A blob whose first page is
// damaged never can, since bbolt would free the wrong pages.
func (f *File) sortGarbage() (deleted, kept []*storedSegment) {
	for _, s := range f.garbage {
		if s.pins > 0 {
			kept = append(kept, s)
		} else if boltfile.BlobSound(f.bolt.Handle, s.page, s.Length(), f.pageSize) {
			deleted = append(deleted, s)
		}
	}
	return deleted, kept
}

// locate finds out where bbolt has put a new segment, which may be nil, and how long
// the file has become.
func (f *File) locate(added *run.Segment) error {
	stored := &storedSegment{Segment: added}
	err := f.bolt.View(func(tx *bbolt.Tx) {
		f.length = tx.Size()
		if added != nil {
			stored.page = uint64(tx.Bucket([]byte(segmentsBucket)).Bucket(segmentKey(added.ID, blobSuffix)).Root())
		}
	})
	if err != nil || added == nil {
		return err
	}
	if err := f.attach(stored); err != nil {
		return err
	}
	if f.Roomy {
		vfs.Populate(stored.Bytes())
	}
	return nil
}

// Release makes garbage of segments that have left the runs, and that no one who called
// Runs can still be reading. A later commit deletes them.
func (f *File) Release(segments []*run.Segment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range segments {
		f.garbage = append(f.garbage, f.segments[s.ID])
	}
}

// Collect deletes the garbage that can be, if there is any.
func (f *File) Collect() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.ContainsFunc(f.garbage, func(s *storedSegment) bool { return s.pins == 0 }) {
		return nil
	}
	_, err := f.commit(Change{})
	return err
}

// Close closes the file. No one may be reading what Runs returned. Versions stay mapped
// until they are closed.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil
	}
	f.closed = true
	return errors.Join(f.leave(), f.bolt.Close())
}

func (f *File) leave() error {
	f.users--
	if f.users > 0 {
		return nil
	}
	return f.mapping.Close()
}
