package store

import (
	"slices"
	"sort"
)

// maxDepth is beyond any tree, since a branch has at least two children.
const maxDepth = 64

// A tree is a place in one of the file's B+trees. Its moves return the entry
// that they reach, or nil past either end.
//
// Every step down is checked: a branch's key is the first key of its child, and
// all leaves are equally deep.
type tree struct {
	pages      *pages
	root       page
	flags      int    // of its entries
	path       []step // from the root to a leaf
	height     int    // of every path, if measured
	surrounded uint64 // the last leaf whose siblings were visited
}

type step struct {
	page
	id uint64
	at int
}

func (t *tree) top() *step { return &t.path[len(t.path)-1] }

// descend steps to the first element of the current child.
func (t *tree) descend() {
	parent, depth := t.top(), len(t.path)
	next := step{id: parent.child(parent.at)}
	if depth < cap(t.path) && t.path[:depth+1][depth].id == next.id && next.id != 0 {
		next.page = t.path[:depth+1][depth].page // checked on an earlier path
	} else {
		next.page = t.pages.node(next.id, t.flags)
	}
	if depth == maxDepth || next.key(0) != parent.key(parent.at) {
		panic(corruptf("page %d is not where its parent says", next.id))
	}
	if t.height != 0 && (next.leaf() != (depth+1 == t.height) || !t.precedesNext(next.key(next.count()-1))) {
		panic(corruptf("page %d does not fit between its neighbours", next.id))
	}
	t.path = append(t.path, next)
}

// precedesNext reports whether key is below the branch key after the current one.
func (t *tree) precedesNext(key string) bool {
	for _, s := range slices.Backward(t.path) {
		if s.at+1 < s.count() {
			return key < s.key(s.at+1)
		}
	}
	return true
}

// measure makes each later step down check the page's depth and last key too.
// A read finds out by looking at the neighbours, but a write must know first.
func (t *tree) measure() {
	t.last()
	t.height = len(t.path)
}

// sink goes down from the current element to its first or last entry.
func (t *tree) sink(toLast bool) {
	for !t.top().leaf() {
		if t.descend(); toLast {
			t.top().at = t.top().count() - 1
		}
	}
}

func (t *tree) checkDepth(depth int) {
	if len(t.path) != depth {
		panic(corruptf("page %d is at the wrong depth", t.top().id))
	}
}

func (t *tree) current() (key, value []byte) {
	if s := t.top(); s.count() > 0 {
		return s.entry(s.at)
	}
	return nil, nil
}

func (t *tree) first() (key, value []byte) {
	t.path = append(t.path[:0], step{page: t.root})
	t.sink(false)
	return t.current()
}

func (t *tree) last() (key, value []byte) {
	t.first() // for its depth, lest a branch that skips a level hide the end
	depth := len(t.path)
	t.path = append(t.path[:0], step{page: t.root, at: t.root.count() - 1})
	t.sink(true)
	t.checkDepth(depth)
	return t.current()
}

// seek moves to the first entry that is not below key.
func (t *tree) seek(key string) (k, value []byte) {
	if t.find(key); t.top().at < t.top().count() {
		return t.current()
	}
	return t.next()
}

// find moves to the leaf where key belongs, perhaps past its last entry.
func (t *tree) find(key string) {
	if !t.within(key) {
		t.path = append(t.path[:0], step{page: t.root})
	}
	for {
		s := t.top()
		if s.leaf() {
			s.at = sort.Search(s.count(), func(i int) bool { return s.key(i) >= key })
			return
		}
		s.at = sort.Search(s.count()-1, func(i int) bool { return s.key(i+1) > key })
		t.descend()
	}
}

// within reports whether key lies among those of the current leaf, as the next
// key of a checkpoint often does.
func (t *tree) within(key string) bool {
	if t.height == 0 || len(t.path) != t.height {
		return false
	}
	s := t.top()
	return s.count() > 0 && s.key(0) <= key && key <= s.key(s.count()-1)
}

func (t *tree) next() (key, value []byte) {
	if t.move(+1) {
		return t.current()
	}
	t.last()
	return nil, nil
}

func (t *tree) prev() (key, value []byte) {
	if t.move(-1) {
		return t.current()
	}
	return nil, nil
}

// move goes to the neighbouring entry, if there is one.
func (t *tree) move(by int) bool {
	depth := len(t.path)
	for i := depth - 1; i >= 0; i-- {
		if s := &t.path[i]; 0 <= s.at+by && s.at+by < s.count() {
			s.at += by
			t.path = t.path[:i+1]
			if i == depth-1 {
				return true
			}
			t.sink(by < 0)
			t.checkDepth(depth)
			return true
		}
	}
	return false
}

// visitSiblings steps on the pages that bbolt may merge with those on the way
// to key.
func (t *tree) visitSiblings(key string) {
	if t.find(key); t.top().id == t.surrounded {
		return
	}
	t.surrounded = t.top().id
	for len(t.path) > 1 {
		t.path = t.path[:len(t.path)-1]
		at := t.top().at
		for _, sibling := range [...]int{at - 1, at + 1} {
			if 0 <= sibling && sibling < t.top().count() {
				t.top().at = sibling
				t.descend()
				t.path = t.path[:len(t.path)-1]
			}
		}
	}
}

// visitAll steps on every page of the tree, which may be nil.
func (t *tree) visitAll() {
	if t != nil {
		for key, _ := t.first(); key != nil; key, _ = t.next() {
			t.top().at = t.top().count() - 1
		}
	}
}
