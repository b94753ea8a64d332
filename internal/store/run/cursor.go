package run

import (
	"sort"
	"time"

	"github.com/dynabolt/dynabolt/internal/nocopy"
	"github.com/dynabolt/dynabolt/internal/store/kv"
	"github.com/dynabolt/dynabolt/internal/store/seal"
	"github.com/dynabolt/dynabolt/internal/store/vfs"
)

// A cursor is a place in a run. It reads and verifies a group at a time.
//
// The directory only suggests where to start. Each entry's checksum covers its
// offset, and a walk goes from one entry to the very next, so a damaged directory
// cannot make it miss one.
type cursor struct {
	segments []*Segment
	segment  int
	group    int
	from     Key // the run's bound
	wanted   interest

	space   kv.SpaceID // of the group
	entry   *kv.Entry  // the current one
	at, n   int
	entries [groupEntries]kv.Entry
	last    stored       // of those, if it is long: see verify
	keys    []byte       // of those entries that share bytes
	loaded  int          // groups so far
	buffer  *seal.Buffer // for sealed groups: see scratch
}

// An interest is the spaces that a cursor is for: one, or else those that are live.
type interest struct {
	space kv.SpaceID
	live  func(kv.SpaceID) (live, hashed bool)
}

func (i interest) has(space kv.SpaceID) bool {
	if i.live == nil {
		return space == i.space
	}
	live, _ := i.live(space)
	return live
}

// readAheadAfter is how many groups make a walk a long one, for which the rest of
// each segment is asked of the disk at once.
const readAheadAfter = 24

func (c *cursor) key() Key { return Key{c.space, c.entry.Key} }

// place returns what the directory says of a group.
func (s *Segment) place(group int) (prefix uint64, offset int) {
	at := int(s.entriesEnd) + group*placeSize
	return le.Uint64(s.data[at:]), int(min(le.Uint32(s.data[at+8:]), s.entriesEnd))
}

// extent returns where a group starts and ends.
func (s *Segment) extent(group int) (start, end int) {
	start, end = HeaderSize, int(s.entriesEnd)
	if group > 0 {
		_, start = s.place(group)
	}
	if group+1 < int(s.groups) {
		_, end = s.place(group + 1)
	}
	return start, end
}

// guess returns about which group has a prefix. Keys start with a hash, so within one
// space it is seldom far out.
func (s *Segment) guess(prefix uint64) int {
	share := float64(prefix-s.firstPrefix) / (float64(s.Last.prefix()-s.firstPrefix) + 1)
	return int(min(share, 1) * float64(s.groups-1))
}

// groupBefore returns the last group that seems to start below a key, or else the first.
// It searches outwards from a guess, since each step is a cache miss.
func (s *Segment) groupBefore(key Key, prefix uint64, buffer *seal.Buffer) int {
	below := func(group int) bool {
		if s.Sealed() {
			return s.sealedBelow(buffer, group, key, prefix)
		}
		first, offset := s.place(group)
		if first != prefix {
			return first < prefix
		}
		var e stored
		return e.parse(s.data, offset+sumSize) && e.Key < key.Key
	}
	low, high := s.guess(prefix), int(s.groups) // low is 0 or below, and high is not
	for step := 4; low > 0 && !below(low); step *= 4 {
		low, high = max(0, low-step), low
	}
	for step := 4; low+step < high; step *= 4 {
		if !below(low + step) {
			high = low + step
			break
		}
		low += step
	}
	return low + sort.Search(high-low-1, func(i int) bool { return !below(low + 1 + i) })
}

// readAhead asks the disk for the segment, unless that has been done of late. Asking
// costs time even when all of it is cached.
func (s *Segment) readAhead() {
	now := time.Now().Unix()
	if s.askedAt.Swap(now) != now {
		vfs.ReadAhead(s.data)
	}
}

// load reads the cursor's group.
func (c *cursor) load() error {
	s := c.segments[c.segment]
	if !s.whole() {
		return s.corrupt("entries are missing")
	}
	at, end := s.extent(c.group)
	c.loaded++
	if c.loaded == readAheadAfter || c.loaded > readAheadAfter && (c.group == 0 || c.group == int(s.groups)-1) {
		s.readAhead()
	}
	c.last.long = false
	if s.Sealed() {
		return c.loadSealed(s)
	}
	s.prefetch(at, min(end-at, 2*groupBytes))
	var e stored
	var previous string
	for c.n, c.keys = 0, c.keys[:0]; at < end && c.n < groupEntries && !e.long; at = e.end {
		if !s.readKey(&e, at) || e.starts != (c.n == 0) || e.shared > len(previous) {
			return c.stepOver(s.corrupt("an entry fails its checksum"))
		}
		if e.shared > 0 {
			e.Key = c.join(previous[:e.shared], e.Key)
		}
		c.entries[c.n], previous = e.Entry, e.Key
		c.n++
	}
	if at != end || c.n == 0 {
		return s.corrupt("the directory is malformed")
	}
	c.space = e.space
	if e.long {
		c.last = e
	}
	return nil
}

// verify verifies the current entry's value, which load has done unless it is long. As in
// stepOver, damage to a space that is not wanted does not matter.
func (c *cursor) verify() error {
	if s := c.segments[c.segment]; c.last.long && c.at == c.n-1 && !s.valueSound(&c.last) && c.wanted.has(c.space) {
		return s.corrupt("an entry fails its checksum")
	}
	return nil
}

// join returns a key of two parts, which is valid until the next group is read.
func (c *cursor) join(shared, rest string) string {
	start := len(c.keys)
	c.keys = append(append(c.keys, shared...), rest...)
	return nocopy.String(c.keys[start:])
}

// stepOver returns the damage to the cursor's group, unless the directory proves that
// the group is of a space that is not wanted. One made-up entry then stands for it.
func (c *cursor) stepOver(damage error) error {
	s := c.segments[c.segment]
	prefix, _ := s.place(c.group)
	if s.Sealed() {
		prefix = s.prefixOf(c.buffer, c.group)
	}
	space := kv.SpaceID(prefix >> 32)
	if c.wanted.has(space) || !s.directorySound() {
		return damage
	}
	c.space, c.n, c.entries[0] = space, 1, kv.Entry{Key: "\x00"}
	return nil
}

// seek moves to the first entry that is not below a key, in a segment that has one.
func (c *cursor) seek(segment int, key Key, prefix uint64) error {
	s := c.segments[segment]
	c.segment, c.group, c.at = segment, 0, 0
	if s.whole() && s.First.less(key) {
		c.group = s.groupBefore(key, prefix, c.scratch(s))
	}
	if err := c.load(); err != nil {
		return err
	}
	c.entry = &c.entries[0]
	if c.group > 0 && !c.key().less(key) {
		return s.corrupt("the directory is out of order")
	}
	for c.key().less(key) {
		if ok, err := c.step(+1); !ok {
			return err
		}
	}
	return nil
}

// moveToLast moves to the last entry of a segment.
func (c *cursor) moveToLast(segment int) error {
	c.segment, c.group = segment, int(c.segments[segment].groups)-1
	if err := c.load(); err != nil {
		return err
	}
	c.at = c.n - 1
	c.entry = &c.entries[c.at]
	return nil
}

// step moves to the next entry in a direction, +1 or -1, and reports whether there is one.
func (c *cursor) step(by int) (bool, error) {
	c.at += by
	if uint(c.at) >= uint(c.n) {
		if ok, err := c.stepGroup(by); !ok {
			return false, err
		}
	}
	c.entry = &c.entries[c.at]
	return true, nil
}

func (c *cursor) stepGroup(by int) (bool, error) {
	c.group += by
	if c.group < 0 || c.group >= int(c.segments[c.segment].groups) {
		c.segment += by
		if c.segment < 0 || c.segment == len(c.segments) {
			return false, nil
		}
		c.group = 0
		if by < 0 {
			c.group = int(c.segments[c.segment].groups) - 1
		}
	}
	if err := c.load(); err != nil {
		return false, err
	}
	c.at = 0
	if by < 0 {
		c.at = c.n - 1
	}
	return true, nil
}

// search returns the entry with a key within the segment's bounds, which is zero if
// there is none.
func (s *Segment) search(key Key) (kv.Entry, error) {
	c := cursor{segments: []*Segment{s}, wanted: interest{space: key.Space}}
	if err := c.seek(0, key, key.prefix()); err != nil || c.key() != key {
		return kv.Entry{}, err
	}
	if err := c.verify(); err != nil {
		return kv.Entry{}, err
	}
	return *c.entry, nil
}
