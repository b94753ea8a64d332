package run

import (
	"math"
	"slices"
	"sync"
)

// An iterator merges the runs of a stack, from one key up to but not including
// another. The runs are few, so it compares their cursors in turn.
type iterator struct {
	from, to Key
	by       int       // +1, or -1 if it descends
	cursors  []*cursor // those that have an entry, the newest first
	current  int       // the one that next returned, or -1
	beyond   uint64    // once it has ascended to its end, at most the prefix of any later key
	err      error

	all []*cursor // kept for the next use
}

var iterators = sync.Pool{New: func() any { return new(iterator) }}

func (s Stack) iterate(from, to Key, descending bool, wanted interest) *iterator {
	it := iterators.Get().(*iterator)
	it.from, it.to, it.by, it.cursors, it.current, it.err = from, to, +1, it.cursors[:0], -1, nil
	it.beyond = math.MaxUint64
	if descending {
		it.by = -1
	}
	for _, r := range s {
		if len(it.cursors) == len(it.all) {
			it.all = append(it.all, new(cursor))
		}
		c := it.all[len(it.cursors)]
		c.wanted = wanted
		ok, err := it.start(c, r)
		if err != nil {
			it.fail(err)
			break
		}
		if ok {
			it.cursors = append(it.cursors, c)
		}
	}
	return it
}

// release ends the iterator's use. It keeps no pointer into a file, which may be
// unmapped.
func (it *iterator) release() {
	for _, c := range it.all {
		c.wanted = interest{}
		if c.segments != nil {
			c.segments, c.last = nil, stored{}
			clear(c.entries[:])
		}
	}
	iterators.Put(it)
}

func (it *iterator) fail(err error) { it.err, it.cursors = err, it.cursors[:0] }

// start puts a cursor on the first entry of a run that the iterator covers, if any.
// The cursor gets only the segments that may have such entries.
func (it *iterator) start(c *cursor, r *Run) (bool, error) {
	from := it.from
	if from.less(r.From) {
		from = r.From
	}
	if !from.less(it.to) {
		it.beyond = min(it.beyond, r.From.prefix())
		return false, nil
	}
	first, last := r.find(from, from.prefix()), r.find(it.to, it.to.prefix())
	straddled := last < len(r.Segments) && r.Segments[last].First.less(it.to)
	if straddled {
		last++
	}
	if last < len(r.Segments) {
		it.beyond = min(it.beyond, r.Segments[last].firstPrefix)
	}
	if first >= last {
		return false, nil
	}
	c.segments, c.from, c.loaded = r.Segments[first:last], from, 0

	var err error
	ok := true
	switch {
	case it.by > 0:
		err = c.seek(0, from, from.prefix())
	case !straddled:
		err = c.moveToLast(len(c.segments) - 1)
	default:
		if err = c.seek(len(c.segments)-1, it.to, it.to.prefix()); err == nil {
			ok, err = c.step(-1)
		}
	}
	return ok && err == nil && it.covers(c), err
}

// covers reports whether a cursor has yet to pass the iterator's end. If it has, it notes where.
func (it *iterator) covers(c *cursor) bool {
	switch {
	case it.by < 0:
		return !c.key().less(c.from)
	case c.key().less(it.to):
		return true
	}
	it.beyond = min(it.beyond, c.key().prefix())
	return false
}

// advance steps the i'th cursor, or else removes it. It reports which.
func (it *iterator) advance(i int) bool {
	c := it.cursors[i]
	ok, err := c.step(it.by)
	switch {
	case err != nil:
		it.fail(err)
	case ok && it.covers(c):
		return true
	default:
		it.cursors = slices.Delete(it.cursors, i, i+1)
	}
	return false
}

// next returns the cursor that is on the newest entry of the next key, or nil.
func (it *iterator) next() *cursor {
	if it.current >= 0 && len(it.cursors) > 0 {
		it.advance(it.current)
	}
	best := 0
	for i := 1; i < len(it.cursors); i++ {
		order := it.cursors[i].key().Compare(it.cursors[best].key())
		if order == 0 && !it.advance(i) {
			i--
		} else if order == -it.by {
			best = i
		}
	}
	if len(it.cursors) == 0 {
		return nil
	}
	it.current = best
	c := it.cursors[best]
	if c.last.long {
		if err := c.verify(); err != nil {
			it.fail(err)
			return nil
		}
	}
	return c
}

// unmixed returns the segment that the current entry starts, if no other run has a
// key that is still to come within it. It may hide entries of older runs.
func (it *iterator) unmixed() *Segment {
	c := it.cursors[it.current]
	if c.group > 0 || c.at > 0 {
		return nil
	}
	s := c.segments[c.segment]
	if slices.ContainsFunc(it.cursors, func(other *cursor) bool { return other != c && !s.Last.less(other.key()) }) {
		return nil
	}
	return s
}
