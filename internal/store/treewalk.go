package store

// inlinePage is the id of a leaf that lies within its bucket's value.
const inlinePage = 0

// A treeWalk visits what is readable of one bbolt tree, and reports the rest.
type treeWalk struct {
	pages   *pageFile
	halted  func() error        // asked at each page
	visit   func(element) error // an error ends the walk
	damaged func(error)
	used    pageSet // the pages of all trees, or nil to keep no account

	seen pageSet
	gaps []Span // where entries may have been missed
}

// bucket walks the tree that an element of the root tree names.
func (w *treeWalk) bucket(e element) error {
	if leaf := e.inline(); leaf != nil {
		return w.node(leaf, inlinePage, Span{}, 0)
	}
	if len(e.value) != bucketHeaderSize {
		w.miss(Span{}, corruptf("the tree has no root"))
		return nil
	}
	return w.root(page(e.value).long(0))
}

func (w *treeWalk) root(id uint64) error {
	w.seen = w.pages.newSet()
	return w.page(id, Span{}, 0)
}

func (w *treeWalk) miss(span Span, err error) {
	w.gaps = append(w.gaps, span)
	w.damaged(err)
}

// page walks the subtree that should hold the keys in span.
func (w *treeWalk) page(id uint64, span Span, depth int) error {
	if err := w.halted(); err != nil {
		return err
	}
	if w.seen.has(id) || depth > maxDepth {
		w.miss(span, corruptf("page %d is reached twice", id))
		return nil
	}
	p, err := w.pages.read(id)
	if err == nil {
		w.seen.add(id)
		return w.node(p, id, span, depth)
	}
	w.miss(span, err)
	return nil
}

func (w *treeWalk) node(p page, id uint64, span Span, depth int) error {
	branch := p.kind() == branchPage && id != inlinePage
	if !branch && p.kind() != leafPage {
		w.miss(span, corruptf("page %d is not part of a tree", id))
		return nil
	}
	elements := p.elements()
	if len(elements) < p.count() || len(elements) == 0 && (branch || depth > 0) || !ordered(elements, span) {
		w.miss(span, corruptf("the keys of page %d are out of place", id))
		if w.pages.free.has(id) { // so what it holds is out of date
			return nil
		}
	}
	if w.used != nil && id != inlinePage {
		w.pages.account(w.used, id, p.length(), w.damaged)
	}
	for i, e := range elements {
		var err error
		if branch {
			below := Span{Start: e.key, End: span.End}
			if i+1 < len(elements) {
				below.End = elements[i+1].key
			}
			err = w.page(e.child, below, depth+1)
		} else {
			err = w.visit(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ordered reports whether keys ascend within a span from its very start, which
// bbolt relies on to find a page in its parent.
func ordered(elements []element, span Span) bool {
	previous := ""
	for i, e := range elements {
		if e.key <= previous || !span.Contains(e.key) || i == 0 && span.Start != "" && e.key != span.Start {
			return false
		}
		previous = e.key
	}
	return true
}

// account adds a run of pages to those in use.
func (ps *pageFile) account(used pageSet, first, length uint64, damaged func(error)) {
	for id := first; id < first+length; id++ {
		switch {
		case id >= ps.present:
			damaged(corruptf("page %d runs past the end of the file", first))
		case used.has(id):
			damaged(corruptf("page %d is in use twice", id))
		case ps.free.has(id):
			damaged(corruptf("page %d is both in use and free", id))
		default:
			used.add(id)
			continue
		}
		return
	}
}
