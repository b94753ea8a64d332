package run

import (
	"hash/crc32"
	"math"
	"math/rand/v2"

	"github.com/dynabolt/dynabolt/internal/store/kv"
	"github.com/dynabolt/dynabolt/internal/store/seal"
)

// SegmentSize is the most bytes of a segment, unless one entry needs more. With the
// header that bbolt puts before it, that is a whole number of pages.
const SegmentSize = 1<<20 - 64

// A group is the entries that are read together, all of one space. It ends at either
// of these.
const (
	groupEntries = 16
	groupBytes   = 2 << 10
)

// A Builder packs ascending entries into one segment after another. It reuses its
// memory, so a segment must be stored before the next is begun.
type Builder struct {
	limit     int
	key       *seal.Key
	header    header
	data      []byte
	directory []byte
	hashed    []hashedKey

	first      Key
	space      kv.SpaceID // of the last entry
	last       []byte     // its key
	groupStart int
	inGroup    int
}

// NewBuilder returns a builder of segments of at most some bytes, up to [SegmentSize].
// They are sealed unless key is nil.
func NewBuilder(limit int, key *seal.Key) *Builder { return &Builder{limit: limit, key: key} }

// Empty reports whether no segment has been begun.
func (b *Builder) Empty() bool { return b.header.entries == 0 }

// Len returns the number of entries in the segment so far.
func (b *Builder) Len() int64 { return int64(b.header.entries) }

// Full reports whether the segment must be finished before an entry is added. A
// space that takes much of a segment does not share it with the next, so that merges
// can leave one space's segments alone.
func (b *Builder) Full(space kv.SpaceID, e kv.Entry) bool {
	const overhead = 32 + placeSize + 2*bucketSize // at most, for one entry more
	length := len(b.data) + len(b.directory) + len(b.hashed)/keysPerBucket*bucketSize
	if b.key != nil {
		length += 2 * groupOverhead // to end this group and another
	}
	if uint64(b.header.size)+uint64(e.Size) > math.MaxUint32 { // an entry's size may be far more than its length
		return true
	}
	return !b.Empty() && (length+len(e.Key)+len(e.Value)+overhead > b.limit || space != b.space && length > b.limit/4)
}

// Add adds an entry. If hashed is set, it is found through the hash table. If not,
// it is stored more compactly. All the entries of one space must agree in that.
func (b *Builder) Add(space kv.SpaceID, e kv.Entry, hashed bool) {
	key := Key{space, e.Key}
	if b.Empty() {
		b.begin(key)
	}
	if b.key == nil {
		b.addPlain(key, e, hashed)
	} else {
		b.addSealed(key, e, hashed)
	}
	b.space, b.last = space, append(b.last[:0], e.Key...)

	b.inGroup++
	b.header.entries++
	b.header.size += uint32(e.Size)
	if e.Value == "" {
		b.header.tombstones++
	}
}

func (b *Builder) begin(first Key) {
	b.header.salt, b.first, b.inGroup = rand.Uint32(), first.clone(), groupEntries
	size := HeaderSize
	if b.key != nil {
		b.header.flags, size = sealedFlag, SealedHeaderSize
	}
	b.data = append(b.data[:0], make([]byte, size)...)
}

func (b *Builder) beginGroup(first Key) {
	b.groupStart, b.inGroup = len(b.data), 0
	b.directory = le.AppendUint32(le.AppendUint64(b.directory, first.prefix()), uint32(b.groupStart))
}

func (b *Builder) addPlain(key Key, e kv.Entry, hashed bool) {
	at := len(b.data)
	s := stored{Entry: e, space: key.Space, starts: key.Space != b.space || b.inGroup == groupEntries || at-b.groupStart >= groupBytes}
	if s.starts {
		b.beginGroup(key)
	} else if !hashed {
		s.share(b.last)
	}
	if hashed {
		b.hashed = append(b.hashed, hashedKey{hashOf(key), uint32(at)})
	}
	b.data = appendEntry(le.AppendUint32(b.data, 0), &s)
	var long []byte
	if len(e.Value) >= longValue {
		long = b.data[len(b.data)-len(e.Value):]
	}
	sum := crc32.Update(b.header.seed(at, key.Space), castagnoli, b.data[at+sumSize:len(b.data)-len(long)])
	le.PutUint32(b.data[at:], sum)
	if long != nil {
		b.data = le.AppendUint32(b.data, crc32.Update(sum, castagnoli, long))
		b.header.flags |= longFlag
	}
}

func sharedBytes(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// Finish returns the segment, which must not be empty.
func (b *Builder) Finish(id uint64, newest kv.Position) *Segment {
	if b.key != nil {
		b.sealEntries()
	}
	h := b.header
	h.ID, h.Newest = id, newest
	h.entriesEnd, h.groups, h.buckets = uint32(len(b.data)), uint32(len(b.directory)/placeSize), uint32(bucketsFor(len(b.hashed)))
	h.directorySum = crc32.Checksum(b.directory, castagnoli)
	b.data = append(b.data, b.directory...)
	b.data = append(b.data, make([]byte, h.Length()-len(b.data))...)
	h.fillTable(b.data, b.hashed)
	h.append(b.data[:0])

	s := &Segment{header: h, First: b.first, Last: Key{b.space, string(b.last)}}
	s.Attach(b.data)
	if b.key != nil {
		s.sign(b.key)
	}
	b.header, b.directory, b.hashed = header{}, b.directory[:0], b.hashed[:0]
	return s
}
