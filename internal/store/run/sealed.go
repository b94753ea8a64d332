package run

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dynabolt/dynabolt/internal/store/kv"
	"github.com/dynabolt/dynabolt/internal/store/seal"
)

// A sealed segment is encrypted a group at a time, since opening a message costs as much
// as opening 200 more bytes of one. A group is its length and then its entries, sealed
// and with no checksums. The hash table leads to groups. The hashes in it, and the
// prefixes in the directory, are scrambled, or they would confirm a guess at a key.
//
// The header is followed by the cipher's own, and by a tag for each part that is not
// encrypted. Each tag is verified once, when its part is first relied on.
const (
	sealedFlag = 1 // in the header's first word

	headerTagAt    = HeaderSize + seal.HeaderSize
	directoryTagAt = headerTagAt + seal.TagSize
	tableTagAt     = directoryTagAt + seal.TagSize
	// SealedHeaderSize is the length of all that a sealed segment has before its groups.
	SealedHeaderSize = tableTagAt + seal.TagSize

	lengthSize = 4
	// A group is padded with zeros to a multiple of this. AES takes as long over two
	// stray blocks as over eight together.
	stride        = 128
	groupOverhead = lengthSize + stride + seal.TagSize // at most
	// sealedGroupBytes bounds a group of several entries. A Get opens a whole one.
	sealedGroupBytes = 1280
)

// What a segment's cipher scrambles.
const (
	forPrefixes = iota + 1
	forHashes
)

// A sealing is what a sealed segment has beyond any other.
type sealing struct {
	seal.Cipher
	directoryVerified, tableVerified atomic.Bool
	head                             [SealedHeaderSize]byte
}

// newSealing returns that of a segment which starts with some bytes, if they are authentic.
func newSealing(s *Segment, head []byte, key *seal.Key) (*sealing, error) {
	if len(head) < SealedHeaderSize {
		return nil, s.corrupt("the header is cut short")
	}
	x := &sealing{Cipher: key.Cipher([seal.HeaderSize]byte(head[HeaderSize:])), head: [SealedHeaderSize]byte(head)}
	if !x.signed(x.head[:headerTagAt], headerTagAt) {
		return nil, s.corrupt("the header is not authentic")
	}
	return x, nil
}

func (x *sealing) signed(data []byte, tagAt int) bool {
	return x.Verify(new(seal.Buffer), data, x.head[tagAt:][:seal.TagSize], tagAt)
}

// verifyDirectory reports whether a sealed segment's directory is authentic, and remembers it.
func (s *Segment) verifyDirectory() bool {
	ok := s.sealing.signed(s.data[s.entriesEnd:s.tableStart()], directoryTagAt)
	s.sealing.directoryVerified.Store(ok)
	return ok
}

// verifyTable does likewise for the hash table.
func (s *Segment) verifyTable() bool {
	ok := s.sealing.signed(s.data[s.tableStart():s.Length()], tableTagAt)
	s.sealing.tableVerified.Store(ok)
	return ok
}

func (s *Segment) trustsDirectory() bool {
	return s.sealing.directoryVerified.Load() || s.verifyDirectory()
}
func (s *Segment) trustsTable() bool { return s.sealing.tableVerified.Load() || s.verifyTable() }

// Sealed reports whether the segment is encrypted.
func (s *Segment) Sealed() bool { return s.sealing != nil }

// Tag returns bytes that no other sealed segment has, even in a copy of its file.
func (s *Segment) Tag() []byte { return s.sealing.head[headerTagAt:directoryTagAt] }

// addSealed is [Builder.Add] for a sealed segment, less the counting. The groups are
// encrypted by Finish.
func (b *Builder) addSealed(key Key, e kv.Entry, hashed bool) {
	s := stored{Entry: e, space: key.Space}
	s.starts = key.Space != b.space || b.inGroup == groupEntries || len(b.data)-b.groupStart+len(e.Key)+len(e.Value) > sealedGroupBytes
	if s.starts {
		b.endGroup()
		b.beginGroup(key)
		b.data = le.AppendUint32(b.data, 0)
	} else if !hashed {
		s.share(b.last)
	}
	if hashed {
		b.hashed = append(b.hashed, hashedKey{hashOf(key), uint32(b.groupStart)})
	}
	b.data = appendEntry(b.data, &s)
}

// endGroup pads the present group, if there is one, and leaves room for its tag.
func (b *Builder) endGroup() {
	if !b.Empty() {
		b.data = append(b.data, make([]byte, (b.groupStart+lengthSize-len(b.data))&(stride-1)+seal.TagSize)...)
		le.PutUint32(b.data[b.groupStart:], uint32(len(b.data)-b.groupStart-lengthSize))
	}
}

// sealEntries encrypts the groups, and scrambles what is to lead to them.
func (b *Builder) sealEntries() {
	b.endGroup()
	cipher, header := b.key.NewCipher()
	copy(b.data[HeaderSize:], header[:])
	buffer := new(seal.Buffer)
	for group := range len(b.directory) / placeSize {
		place := b.directory[group*placeSize:]
		at := int(le.Uint32(place[8:]))
		cipher.Seal(buffer, b.data[at+lengthSize:][:le.Uint32(b.data[at:])], at)
		le.PutUint64(place, le.Uint64(place)^cipher.Scramble(buffer, uint64(group), forPrefixes))
	}
	for i := range b.hashed {
		b.hashed[i].hash = cipher.Scramble(buffer, b.hashed[i].hash, forHashes)
	}
}

// sign completes a segment whose entries are sealed.
func (s *Segment) sign(key *seal.Key) {
	cipher, buffer := key.Cipher([seal.HeaderSize]byte(s.data[HeaderSize:])), new(seal.Buffer)
	sign := func(from, to, tagAt int) {
		tag := cipher.Sign(buffer, s.data[from:to], tagAt)
		copy(s.data[tagAt:], tag[:])
	}
	sign(0, headerTagAt, headerTagAt)
	sign(int(s.entriesEnd), s.tableStart(), directoryTagAt)
	sign(s.tableStart(), s.Length(), tableTagAt)
	s.sealing, _ = newSealing(s, s.data, key) // which has just been signed
}

// openGroup returns the entries of the group at an offset, which are nil unless it is
// authentic, and where it ends.
func (s *Segment) openGroup(buffer *seal.Buffer, at int) (entries []byte, end int) {
	limit := min(int(s.entriesEnd), len(s.data))
	if at+lengthSize > limit {
		return nil, 0
	}
	s.prefetch(at, sealedGroupBytes)
	length := le.Uint32(s.data[at:])
	if uint64(length) > uint64(limit-at-lengthSize) {
		return nil, 0
	}
	end = at + lengthSize + int(length)
	if length >= longValue {
		s.fetch(at, end)
	}
	entries, _ = s.sealing.Open(buffer, s.data[at+lengthSize:end], at)
	return entries, end
}

// next moves to the following entry of an opened group, or to the first if e is zero. It
// reports whether there is one. Only the first starts with a zero, as the padding does.
func (e *stored) next(entries []byte) bool {
	return e.end < len(entries) && (e.end == 0 || entries[e.end] != 0) && e.parse(entries, e.end)
}

// prefixOf returns the prefix of a sealed group's first key.
func (s *Segment) prefixOf(buffer *seal.Buffer, group int) uint64 {
	scrambled, _ := s.place(group)
	return scrambled ^ s.sealing.Scramble(buffer, uint64(group), forPrefixes)
}

// sealedBelow reports whether a sealed group seems to start below a key.
func (s *Segment) sealedBelow(buffer *seal.Buffer, group int, key Key, prefix uint64) bool {
	if !s.trustsDirectory() {
		return false
	}
	if first := s.prefixOf(buffer, group); first != prefix {
		return first < prefix
	}
	_, at := s.place(group)
	entries, _ := s.openGroup(buffer, at)
	var e stored
	return e.next(entries) && e.Key < key.Key
}

// loadSealed reads the cursor's group into its buffer.
func (c *cursor) loadSealed(s *Segment) error {
	if !s.trustsDirectory() {
		return s.corrupt("the directory is not authentic")
	}
	_, start := s.place(c.group)
	entries, end := s.openGroup(c.scratch(s), start)
	if entries == nil {
		return c.stepOver(s.corrupt("an entry is not authentic"))
	}
	var e stored
	var previous string
	c.n, c.keys = 0, c.keys[:0]
	for ; c.n < groupEntries && e.next(entries) && e.shared <= len(previous); c.n++ {
		if e.shared > 0 {
			e.Key = c.join(previous[:e.shared], e.Key)
		}
		c.entries[c.n], previous = e.Entry, e.Key
	}
	if _, next := s.extent(c.group); end != next || c.n == 0 {
		return s.corrupt("the directory is malformed")
	}
	c.space = e.space
	return nil
}

// scratch returns the memory in which the cursor opens a segment's groups, if they are sealed.
func (c *cursor) scratch(s *Segment) *seal.Buffer {
	if s.Sealed() && c.buffer == nil {
		c.buffer = new(seal.Buffer)
	}
	return c.buffer
}

var buffers = sync.Pool{New: func() any { return new(seal.Buffer) }}

// getSealed is the end of [Stack.Get] for a hashed key, given the sealed segments that
// may hold it.
func getSealed(segments []*Segment, key Key, hash uint64) (kv.Entry, error) {
	const usual = 16
	buffer := buffers.Get().(*seal.Buffer)
	defer buffers.Put(buffer)
	hashes := make([]uint64, 0, usual)
	for _, s := range segments {
		var scrambled uint64
		if s.Sealed() { // or it is lost
			scrambled = s.sealing.Scramble(buffer, hash, forHashes)
		}
		hashes = append(hashes, scrambled)
	}
	for i, s := range segments { // apart from the above, so that the misses overlap
		s.prefetch(s.home(hashes[i]), 1)
	}
	for i, s := range segments {
		if e, err := s.lookUpSealed(buffer, key, hashes[i]); e.Key != "" || err != nil {
			return e, err
		}
	}
	return kv.Entry{}, nil
}

// lookUpSealed is [Segment.lookUp] for a scrambled hash.
func (s *Segment) lookUpSealed(buffer *seal.Buffer, key Key, hash uint64) (kv.Entry, error) {
	if !s.whole() || !s.trustsTable() {
		return s.search(key)
	}
	var e stored
	found, doubt := false, false
	sound := s.candidates(hash, func(offset int) bool {
		entries, _ := s.openGroup(buffer, offset)
		doubt = doubt || entries == nil
		for e.end = 0; !found && e.next(entries); {
			found = e.space == key.Space && e.Key == key.Key
		}
		return !found
	})
	switch {
	case found:
		return kv.Entry{Key: key.Key, Value: strings.Clone(e.Value), Size: e.Size}, nil
	case doubt || !sound:
		return s.search(key)
	}
	return kv.Entry{}, nil
}

// scanSealed is [Segment.scan]. After a group that does not open, it tries each byte for
// the start of another.
func (s *Segment) scanSealed(fn func(Key, kv.Entry) bool, lost func(loss)) {
	last, losing, buffer := s.First, false, new(seal.Buffer)
	for at := SealedHeaderSize; at < min(int(s.entriesEnd), len(s.data)); {
		entries, end := s.openGroup(buffer, at)
		if entries == nil {
			losing = true
			at++
			continue
		}
		for e := (stored{}); e.next(entries) && e.shared <= len(last.Key); {
			e.Key = last.Key[:e.shared] + e.Key
			if losing {
				lost(loss{from: last, through: Key{e.space, e.Key}})
			}
			last, losing = Key{e.space, e.Key}, false
			if !fn(last, e.Entry) {
				return
			}
		}
		at, buffer = end, new(seal.Buffer) // since keys are kept
	}
	if losing || !s.whole() && last != s.Last {
		lost(loss{from: last, through: s.Last})
	}
}
