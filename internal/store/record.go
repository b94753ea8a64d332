package store

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// A group is the unit in which records are written to the log. It starts on a
// fresh block, so a torn write cannot touch an earlier group.
const (
	blockSize       = 4096
	groupHeaderSize = 7 * 8
)

// groupHeader is stored as six little-endian words and their checksum.
type groupHeader struct {
	first, last Position // of its records
	synced      Position // what was durable before it was written
	capacity    int64    // the durable length of its file at that time
	length      int64    // of its body
	bodySum     uint64
}

// checksum is salted, so that neither another log nor a user's bytes in a
// reused block can pass for a group.
func checksum(salt uint64, b []byte) uint64 {
	var d xxhash.Digest
	d.ResetWithSeed(salt)
	_, _ = d.Write(b) // never fails
	return d.Sum64()
}

func (h groupHeader) put(dst []byte, salt uint64) {
	for i, word := range [...]uint64{uint64(h.first), uint64(h.last), uint64(h.synced), uint64(h.capacity), uint64(h.length), h.bodySum} {
		binary.LittleEndian.PutUint64(dst[8*i:], word)
	}
	binary.LittleEndian.PutUint64(dst[groupHeaderSize-8:], checksum(salt, dst[:groupHeaderSize-8]))
}

func parseGroupHeader(b []byte, salt uint64) (h groupHeader, ok bool) {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(b[8*i:]) }
	h = groupHeader{Position(word(0)), Position(word(1)), Position(word(2)), int64(word(3)), int64(word(4)), word(5)}
	return h, word(6) == checksum(salt, b[:groupHeaderSize-8]) && h.first <= h.last && 0 <= h.length && h.length < h.capacity
}

func roundToBlocks(n int64) int64 { return (n + blockSize - 1) &^ (blockSize - 1) }

// A group's body is mutations in turn, each a run of uvarints and bytes: the
// space, the size, the old size, the key's length, the key, and a value mark.
// An empty key drops the space.
const (
	markAbsent = iota
	markRepeat // the last value written out, as when an index holds its item
	markLength // plus the length of the value that follows
)

func appendMutations(dst []byte, mutations []Mutation) []byte {
	previous := ""
	for i := range mutations {
		m := &mutations[i]
		dst = binary.AppendUvarint(dst, uint64(m.Partition.space.id))
		dst = binary.AppendUvarint(dst, uint64(m.Size))
		dst = binary.AppendUvarint(dst, uint64(m.OldSize))
		dst = append(binary.AppendUvarint(dst, uint64(len(m.Key))), m.Key...)
		switch m.Value {
		case "":
			dst = append(dst, markAbsent)
		case previous:
			dst = append(dst, markRepeat)
		default:
			dst = append(binary.AppendUvarint(dst, markLength+uint64(len(m.Value))), m.Value...)
			previous = m.Value
		}
	}
	return dst
}

// parseMutations calls fn with each mutation in a body, less its partition.
func parseMutations(body []byte, fn func(SpaceID, Mutation)) error {
	ok := true
	number := func() uint64 {
		u, n := binary.Uvarint(body)
		ok, body = ok && n > 0 && u < 1<<31, body[max(n, 0):]
		return u
	}
	text := func(n uint64) (s string) {
		if ok = ok && n <= uint64(len(body)); ok {
			s, body = string(body[:n]), body[n:]
		}
		return s
	}
	for previous := ""; len(body) > 0; {
		var m Mutation
		id := SpaceID(number())
		m.Size, m.OldSize = int32(number()), int32(number())
		m.Key = text(number())
		switch mark := number(); mark {
		case markAbsent:
		case markRepeat:
			m.Value = previous
		default:
			m.Value = text(mark - markLength)
			previous = m.Value
		}
		if !ok {
			return corruptf("a log record is malformed")
		}
		fn(id, m)
	}
	return nil
}
