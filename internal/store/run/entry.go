package run

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/dynabolt/dynabolt/internal/nocopy"
	"github.com/dynabolt/dynabolt/internal/store/kv"
)

// A stored entry is a checksum of the rest, some uvarints, the end of its key and its
// value. The first uvarint is 0 if the entry starts a group, and its space follows.
// Otherwise it is one more than the bytes that its key shares with the key before.
// Then come the lengths of the rest of the key and of the value, and as a varint the
// size less the value's length.
//
// A long value is left out of that checksum, and followed by one of its own. So a walk
// or a merge passes over it unread, if it is out of range or a newer entry hides it.
const (
	sumSize   = 4
	longValue = 8 << 10
	longFlag  = 2 // in the first word of the header, if the segment has such a checksum
)

// A stored is an entry as a segment has it. Its Key lacks the shared bytes.
type stored struct {
	kv.Entry
	space  kv.SpaceID
	starts bool // a group
	shared int
	end    int // the offset of the next entry

	sum  uint32 // its first checksum
	long bool   // whether it has a second
}

// share takes from the key what it has in common with the one before.
func (e *stored) share(previous []byte) {
	e.shared = sharedBytes(nocopy.String(previous), e.Key)
	e.Key = e.Key[e.shared:]
}

// appendEntry appends all of an entry but its checksum.
func appendEntry(dst []byte, e *stored) []byte {
	if e.starts {
		dst = binary.AppendUvarint(append(dst, 0), uint64(e.space))
	} else {
		dst = binary.AppendUvarint(dst, uint64(e.shared)+1)
	}
	dst = binary.AppendUvarint(dst, uint64(len(e.Key)))
	dst = binary.AppendUvarint(dst, uint64(len(e.Value)))
	dst = binary.AppendVarint(dst, int64(e.Size)-int64(len(e.Value)))
	return append(append(dst, e.Key...), e.Value...)
}

// malformed stands for a number that cannot be read. It is beyond any length.
const malformed = 1 << 40

// number reads the uvarint at an offset, and returns the offset after it.
func number(data []byte, at int) (uint64, int) {
	if at+1 < len(data) {
		if first, second := uint64(data[at]), uint64(data[at+1]); first < 0x80 {
			return first, at + 1
		} else if second < 0x80 {
			return first&0x7f | second<<7, at + 2
		}
	}
	u, n := binary.Uvarint(data[min(at, len(data)):])
	if n <= 0 || u >= malformed {
		return malformed, at
	}
	return u, at + n
}

// parse reads what follows an entry's checksum, and does not verify it. It leaves the
// space as it is unless the entry starts a group.
func (e *stored) parse(data []byte, at int) bool {
	tag, at := number(data, at)
	e.starts, e.shared = tag == 0, 0
	if e.starts {
		var space uint64
		space, at = number(data, at)
		e.space = kv.SpaceID(space)
	} else {
		e.shared = int(min(tag-1, 1<<30))
	}
	keyLength, at := number(data, at)
	valueLength, at := number(data, at)
	excess, at := number(data, at)
	if keyLength == 0 || uint64(at)+keyLength+valueLength > uint64(len(data)) {
		return false
	}
	middle := at + int(keyLength)
	e.end = middle + int(valueLength)
	e.Key, e.Value = nocopy.String(data[at:middle]), nocopy.String(data[middle:e.end])
	e.Size = int32(valueLength) + (int32(excess>>1) ^ -int32(excess&1))
	return true
}

// read parses and verifies the entry at an offset.
func (s *Segment) read(e *stored, at int) bool {
	return s.readKey(e, at) && (!e.long || s.valueSound(e))
}

// readKey is read, but leaves a long value unverified.
func (s *Segment) readKey(e *stored, at int) bool {
	if !e.parse(s.data, at+sumSize) {
		return false
	}
	summed := e.end
	e.sum, e.long = le.Uint32(s.data[at:]), len(e.Value) >= longValue && s.flags&longFlag != 0
	if e.long {
		summed -= len(e.Value)
		e.end += sumSize
	}
	return e.sum == crc32.Update(s.seed(at, e.space), castagnoli, s.data[at+sumSize:summed])
}

// valueSound verifies a long value.
func (s *Segment) valueSound(e *stored) bool {
	if e.end > len(s.data) {
		return false
	}
	end := e.end - sumSize
	s.fetch(end-len(e.Value), end)
	return le.Uint32(s.data[end:]) == crc32.Update(e.sum, castagnoli, nocopy.Bytes(e.Value))
}
