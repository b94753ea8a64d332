package engine

import (
	"github.com/dynabolt/dynabolt/internal/backend"
	"github.com/dynabolt/dynabolt/internal/model/attr"
	"github.com/dynabolt/dynabolt/internal/store"
)

// In a file, an index of whole items holds a reference in place of a large one. Writing
// a copy would cost far more than looking the item up does.
//
// A reference is still written at each change to its item, and has the item's size. So
// capacity, conflicts and lag are as they would be with a copy.

const (
	// inTable is the value of a reference. The entry's key says which item it is to.
	inTable = "*"
	// largeItem is the least size of an item that an index refers to.
	largeItem = 16 << 10
)

// referring returns one of the index's entries as a reference, if it can be one.
func (ix *index) referring(e store.Entry) store.Entry {
	if e.Size >= largeItem && ix.projected == nil && !ix.primary() {
		e.Value = inTable
	}
	return e
}

// appendStored is appendChanges for mutations that go into the store.
func (ix *index) appendStored(dst []store.Mutation, before, after store.Entry) []store.Mutation {
	from := len(dst)
	dst = ix.appendChanges(dst, before, after)
	if last := len(dst) - 1; ix.refers && last >= from {
		dst[last].Entry = ix.referring(dst[last].Entry)
	}
	return dst
}

// follow returns the item that a reference is to, given its keys.
//
// The walk has found the reference, so nothing hides it: the item has no write that lags,
// and none of the transaction's own.
func (g *pager) follow(keys attr.Item) (attr.Item, error) {
	items, key, err := g.holdItem(keys)
	if err != nil {
		return attr.Item{}, err
	}
	var entry store.Entry
	if g.tx == nil {
		entry, err = g.reader.Get(items, key)
	} else {
		entry, err = g.tx.view.Get(g.reader, items, key)
	}
	switch {
	case err != nil || entry.Value != "":
		return itemOf(entry), err
	case g.tx != nil && g.tx.view.Torn():
		return attr.Item{}, backend.ErrConflict
	}
	return attr.Item{}, corruptf("index %s refers to an item that the table lacks", g.index.Name)
}
