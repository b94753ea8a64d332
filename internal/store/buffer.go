package store

import (
	"github.com/google/btree"
)

// An Entry is a key and its value. An empty value is an absence.
type Entry struct {
	Key, Value string
	// Size is what the entry adds to its space's tally: positive, or 0 for an
	// absence. The store keeps it and gives it no other meaning.
	Size int32
}

// A Buffer is a sorted set of entries that lies over other entries and hides
// those with the same key. It is the project's only use of google/btree.
type Buffer struct {
	tree  *btree.BTreeG[node]
	byKey map[string]slot // the same entries again, or nil
	bytes int64
}

type node struct {
	key, value string
	position   Position
	size       int32
	head       uint32 // the key's first bytes, which settle most comparisons in place
}

type slot struct {
	value    string
	position Position
	size     int32
}

const (
	degree = 16
	// entryOverhead estimates the memory that holding an entry costs.
	entryOverhead = 128
)

func less(a, b node) bool {
	if a.head != b.head {
		return a.head < b.head
	}
	return a.key < b.key
}

func nodeAt(key string) node {
	var head [4]byte
	copy(head[:], key)
	return node{key: key, head: uint32(head[0])<<24 | uint32(head[1])<<16 | uint32(head[2])<<8 | uint32(head[3])}
}

func (n node) entry() Entry { return Entry{n.key, n.value, n.size} }

func (n node) bytes() int64 { return int64(len(n.key) + len(n.value) + entryOverhead) }

// NewBuffer returns an empty buffer.
func NewBuffer() *Buffer { return newBuffer(false) }

func newBuffer(readByKey bool) *Buffer {
	b := &Buffer{tree: btree.NewWithFreeListG(degree, less, btree.NewFreeListG[node](0))}
	if readByKey {
		b.byKey = map[string]slot{}
	}
	return b
}

// Put adds or replaces an entry.
func (b *Buffer) Put(e Entry) { b.put(e, 0) }

func (b *Buffer) put(e Entry, position Position) (grown int64) {
	n := nodeAt(e.Key)
	n.value, n.size, n.position = e.Value, e.Size, position
	grown = n.bytes()
	if old, replaced := b.tree.ReplaceOrInsert(n); replaced {
		grown -= old.bytes()
	}
	if b.byKey != nil {
		b.byKey[e.Key] = slot{e.Value, position, e.Size}
	}
	b.bytes += grown
	return grown
}

func (b *Buffer) remove(key string) (grown int64) {
	if old, removed := b.tree.Delete(nodeAt(key)); removed {
		grown = -old.bytes()
	}
	delete(b.byKey, key)
	b.bytes += grown
	return grown
}

// get looks a key up. A nil buffer is empty.
func (b *Buffer) get(key string) (slot, bool) {
	switch {
	case b == nil:
		return slot{}, false
	case b.byKey != nil:
		s, ok := b.byKey[key]
		return s, ok
	default:
		n, ok := b.tree.Get(nodeAt(key))
		return slot{n.value, n.position, n.size}, ok
	}
}

// Clone returns a copy that shares the buffer's nodes until either changes.
// It counts as a write to b.
func (b *Buffer) Clone() *Buffer {
	if b == nil {
		return nil
	}
	return &Buffer{tree: b.tree.Clone(), bytes: b.bytes}
}

// walk visits the nodes in span until fn returns false.
func (b *Buffer) walk(span Span, fn func(node) bool) {
	switch {
	case b == nil:
	case !span.Descending && span.End == "":
		b.tree.AscendGreaterOrEqual(nodeAt(span.Start), fn)
	case !span.Descending:
		b.tree.AscendRange(nodeAt(span.Start), nodeAt(span.End), fn)
	case span.End == "":
		b.tree.Descend(func(n node) bool { return n.key >= span.Start && fn(n) })
	default:
		b.tree.DescendLessOrEqual(nodeAt(span.End), func(n node) bool {
			return n.key == span.End || n.key >= span.Start && fn(n)
		})
	}
}

// An overlay merges a buffer into a walk of what lies beneath it. The tree has
// no cursor, so the overlay reads ahead in batches.
type overlay struct {
	buffer   *Buffer // nil once exhausted
	span     Span    // what has not been read ahead
	batch    [32]node
	from, to int
}

func (o *overlay) peek() *node {
	if o.from == o.to {
		if o.buffer == nil {
			return nil
		}
		o.from, o.to = 0, 0
		o.buffer.walk(o.span, func(n node) bool {
			o.batch[o.to] = n
			o.to++
			return o.to < len(o.batch)
		})
		if o.to < len(o.batch) {
			o.buffer = nil
			return o.peek()
		}
		o.span = o.span.After(o.batch[o.to-1].key)
	}
	return &o.batch[o.from]
}

// merge passes on the overlay's nodes that come before lower, and then lower
// unless the overlay hides it. It reports whether the walk goes on.
func (o *overlay) merge(lower node, fn func(node) bool) bool {
	for n := o.peek(); n != nil; n = o.peek() {
		order := o.span.order(n.key, lower.key)
		if order > 0 {
			break
		}
		o.from++
		if more := fn(*n); !more || order == 0 {
			return more
		}
	}
	return fn(lower)
}

// drain passes on the nodes that come after everything beneath.
func (o *overlay) drain(fn func(node) bool) {
	for n := o.peek(); n != nil && fn(*n); n = o.peek() {
		o.from++
	}
}
