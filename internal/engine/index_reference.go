package engine

import (
	"github.com/dynabolt/dynabolt/internal/model/attr"
	"github.com/dynabolt/dynabolt/internal/store"
)

// In a file, an index of whole items holds a reference in place of a large one. Writing
// a copy would cost far more than looking the item up does.
//
// A reference is still written at each change to its item, and has the item's size. So
// capacity and conflicts are as they would be with a copy. It is always to the item as it
// is now, since what snapshots and lag keep of a replaced entry is the whole item.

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

// placeOf returns where the table has the item with some keys.
func (t *table) placeOf(keys attr.Item) (items *store.Partition, key string, err error) {
	key, err = t.encodeKey(t.Schema.KeyOf(keys))
	return t.primary.space.Partition(key), key, err
}

// referent returns the item that a reference with some keys is to. hold, unless nil,
// is to lock that item's partition.
func (ix *index) referent(keys attr.Item, r *store.Reader, hold func(*store.Partition) error) (attr.Item, error) {
	items, key, err := ix.table.placeOf(keys)
	if err == nil && hold != nil {
		err = hold(items)
	}
	if err != nil {
		return attr.Item{}, err
	}
	entry, err := r.Get(items, key)
	if err == nil && entry.Value == "" {
		err = corruptf("index %s refers to an item that the table lacks", ix.Name)
	}
	return itemOf(entry), err
}
