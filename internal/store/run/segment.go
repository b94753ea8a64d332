package run

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"sync/atomic"
	"time"

	"github.com/dynabolt/dynabolt/internal/dberr"
	"github.com/dynabolt/dynabolt/internal/nocopy"
	"github.com/dynabolt/dynabolt/internal/store/kv"
	"github.com/dynabolt/dynabolt/internal/store/seal"
	"github.com/dynabolt/dynabolt/internal/store/vfs"
)

// A segment is a header, the entries, a directory of their groups, and a hash
// table. docs/format.md has the layout.
const (
	// HeaderSize is the length of a segment's header.
	HeaderSize = 64
	magic      = "dynabolt"

	placeSize = 12 // of one group in the directory: a prefix and an offset
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// A Segment is part of a run. It is immutable once it is attached to its bytes.
type Segment struct {
	data        []byte // shorter than Length only in a damaged file
	firstPrefix uint64
	sealing     *sealing // nil unless it is encrypted
	header
	First, Last Key

	askedAt atomic.Int64 // see readAhead
}

// header is what a segment says of itself.
type header struct {
	salt       uint32 // ties each checksum to this segment
	entriesEnd uint32
	groups     uint32
	buckets    uint32

	ID uint64
	// Newest is the last record of the log that the segment may owe an entry to.
	Newest kv.Position

	entries, tombstones uint32
	size                uint32 // the sum of the entries' sizes
	directorySum        uint32
	flags               uint32
}

func (h *header) directoryEnd() int { return int(h.entriesEnd) + int(h.groups)*placeSize }

// tableStart is on a cache line, as each bucket then is.
func (h *header) tableStart() int { return (h.directoryEnd() + bucketSize - 1) &^ (bucketSize - 1) }

// Length returns the number of the segment's bytes.
func (h *header) Length() int { return h.tableStart() + int(h.buckets)*bucketSize }

// seed starts the checksum of what lies at an offset. For one offset, no two spaces
// have the same seed, so a checksum that holds proves the space.
func (h *header) seed(offset int, space kv.SpaceID) uint32 {
	return h.salt + uint32(offset) + uint32(space)*0x9E3779B1
}

// append appends the header's bytes. The flags have room for a codec, and for stamps
// on the entries.
func (h *header) append(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, magic...)
	for _, word := range [...]uint32{h.flags, h.salt, h.entriesEnd, h.groups, h.buckets, h.entries, h.tombstones, h.size, h.directorySum} {
		dst = le.AppendUint32(dst, word)
	}
	dst = le.AppendUint64(le.AppendUint64(dst, h.ID), uint64(h.Newest))
	return le.AppendUint32(dst, crc32.Checksum(dst[start:], castagnoli))
}

func parseHeader(b []byte) (header, error) {
	const sumAt = HeaderSize - 4
	if len(b) < HeaderSize || string(b[:len(magic)]) != magic || le.Uint32(b[sumAt:]) != crc32.Checksum(b[:sumAt], castagnoli) {
		return header{}, kv.Corruptf("a segment's header fails its checksum")
	}
	word := func(i int) uint32 { return le.Uint32(b[len(magic)+4*i:]) }
	if word(0)&^(sealedFlag|longFlag) != 0 {
		return header{}, fmt.Errorf("%w: a segment is compressed, sealed or stamped in a way that this version does not know", dberr.ErrFormat)
	}
	return header{
		flags: word(0), salt: word(1), entriesEnd: word(2), groups: word(3), buckets: word(4),
		entries: word(5), tombstones: word(6), size: word(7), directorySum: word(8),
		ID: le.Uint64(b[44:]), Newest: kv.Position(le.Uint64(b[52:])),
	}, nil
}

// parseSegment returns the segment that starts with some bytes. It must be sealed if
// there is a key, and otherwise not.
func parseSegment(head []byte, key *seal.Key) (*Segment, error) {
	h, err := parseHeader(head)
	if err != nil {
		return nil, err
	}
	s := &Segment{header: h}
	if (h.flags == sealedFlag) != (key != nil) {
		return nil, s.corrupt("the header is of another file")
	}
	if key != nil {
		s.sealing, err = newSealing(s, head, key)
	}
	return s, err
}

// head returns the bytes that come before the entries.
func (s *Segment) head() []byte {
	if s.Sealed() {
		return s.sealing.head[:]
	}
	return s.append(nil)
}

// Bytes returns the segment as it is stored.
func (s *Segment) Bytes() []byte { return s.data }

// Attach tells a segment where its bytes are, before it is shared.
func (s *Segment) Attach(data []byte) { s.data, s.firstPrefix = data, s.First.prefix() }

// SpanIn returns the keys of a space that lie within the segment's bounds.
func (s *Segment) SpanIn(space kv.SpaceID) (span kv.Span) {
	if s.First.Space == space {
		span.Start = s.First.Key
	}
	if s.Last.Space == space {
		span.End = s.Last.successor().Key
	}
	return span
}

// AppendDescriptor appends all that a reader must know of a segment before it reads it.
func (s *Segment) AppendDescriptor(dst []byte) []byte {
	return s.Last.Append(s.First.Append(append(dst, s.head()...)))
}

// ParseDescriptor returns the segment that a descriptor is of, with no bytes.
func ParseDescriptor(descriptor string, key *seal.Key) (*Segment, error) {
	s, err := parseSegment(nocopy.Bytes(descriptor), key)
	if err != nil {
		return nil, err
	}
	first, rest, firstOK := CutKey(descriptor[len(s.head()):])
	last, _, lastOK := CutKey(rest)
	if !firstOK || !lastOK {
		return nil, kv.Corruptf("a segment's descriptor is malformed")
	}
	s.First, s.Last = first, last
	return s, nil
}

// Append appends a key in the form that [CutKey] reads.
func (k Key) Append(dst []byte) []byte {
	dst = le.AppendUint32(le.AppendUint32(dst, uint32(k.Space)), uint32(len(k.Key)))
	return append(dst, k.Key...)
}

// CutKey splits a key off the start of some bytes.
func CutKey(s string) (k Key, rest string, ok bool) {
	const fixed = 8
	if len(s) < fixed {
		return k, "", false
	}
	space, length := le.Uint32(nocopy.Bytes(s)), le.Uint32(nocopy.Bytes(s[4:]))
	if s = s[fixed:]; uint64(length) > uint64(len(s)) {
		return k, "", false
	}
	return Key{kv.SpaceID(space), s[:length]}, s[length:], true
}

func (s *Segment) corrupt(what string) error { return kv.Corruptf("%s, in segment %d", what, s.ID) }

// whole reports whether the segment has all of its bytes.
func (s *Segment) whole() bool { return s.groups > 0 && len(s.data) >= s.Length() }

// prefetch loads n bytes from an offset, as far as the segment has them.
func (s *Segment) prefetch(at, n int) {
	if at < len(s.data) {
		nocopy.Prefetch(&s.data[at], min(n, len(s.data)-at))
	}
}

// fetch loads a long value all at once, where verifying it would wait for one page and one
// cache line after another. It asks the disk for it only if the middle byte has had to come
// from there, since asking costs a tenth of a read that is cached.
func (s *Segment) fetch(start, end int) {
	const diskRead = 10 * time.Microsecond // at least
	began := time.Now()
	s.prefetch((start+end)/2, 1)
	if time.Since(began) > diskRead {
		vfs.ReadAhead(s.data[start:end])
	}
	s.prefetch(start, end-start)
}
