package engine

import (
	"slices"

	"github.com/dynabolt/dynabolt/internal/backend"
	"github.com/dynabolt/dynabolt/internal/model/attr"
	"github.com/dynabolt/dynabolt/internal/store"
)

// index is one ordering of a table's items. The primary one has no name.
type index struct {
	backend.Index
	table     *table
	space     *store.Space
	keyNames  []string       // of the table's key and its own
	projected []string       // nil if it holds whole items
	keyParts  []attr.KeyPart // of its entries' keys; nil if it is primary or hidden
	keysOnly  bool           // whether those are all that it projects
	refers    bool           // whether it stores references: see index_reference.go
	capacity  *capacityState // nil unless it is its own payer
	throttle  *throttle      // its payer's; nil if no limit is enforced
	insights  *insightLog    // nil unless it is its own payer, with Contributor Insights
	backfill  *backfill      // nil once built
}

func (ix *index) primary() bool { return ix.Name == "" }

func (ix *index) global() bool { return !ix.primary() && !ix.Local }

// payer returns the table or global index whose capacity ix uses.
func (ix *index) payer() *index {
	if ix.Local {
		return ix.table.primary
	}
	return ix
}

func (ix *index) resource() backend.Resource {
	return backend.Resource{Table: ix.table.Schema.Name, Index: ix.Name}
}

func (ix *index) size() backend.Size {
	tally := ix.space.Tally()
	return backend.Size{Items: tally.Count, Bytes: tally.Size}
}

func itemOf(e store.Entry) attr.Item { return attr.ItemFromData(e.Value) }

// entryFor returns what the index holds for one of the table's entries. It is
// zero if the index leaves the item out.
//
// An entry copies what it projects, so that a query reads one run of one tree
// under one lock. In memory a whole item is shared rather than copied.
func (ix *index) entryFor(e store.Entry) store.Entry {
	if ix.primary() {
		return e
	}
	if e.Value == "" {
		return store.Entry{}
	}
	key, ok := ix.appendKey(make([]byte, 0, keySpace), e.Key, itemOf(e))
	if !ok {
		return store.Entry{}
	}
	e.Key = string(key)
	if ix.projected != nil {
		item := itemOf(e).Only(ix.projected)
		e.Value, e.Size = item.Data(), int32(item.Size())
	}
	return ix.elided(e)
}

// inKey is the value of an entry whose key has all that it projects. No item is so short.
const inKey = "-"

// elided returns an entry as the index stores it.
func (ix *index) elided(e store.Entry) store.Entry {
	if ix.keysOnly {
		e.Value = inKey
	}
	return e
}

// itemIn returns what one of the index's entries projects, or the keys if it is a reference.
// A range calls it for each entry, where a copy of e would stall the processor.
func (ix *index) itemIn(e *store.Entry) attr.Item {
	if e.Value == inKey || e.Value == inTable {
		return attr.ItemOfKey(e.Key, ix.keyParts)
	}
	return attr.ItemFromData(e.Value)
}

// maintain implements maintainer.
func (ix *index) maintain(w *writeSet, s *step) error {
	if !ix.backfill.passed(s.old.Key) {
		return nil
	}
	added := w.addChanges(ix, s)
	for i := range added {
		m := &added[i]
		w.chargeWrite(ix, m.Key, max(m.OldSize, m.Size))
		if ix.Local {
			s.localGrowth += m.Size - m.OldSize
		}
	}
	return nil
}

// addChanges adds a step's mutations of an index, and returns them.
func (w *writeSet) addChanges(ix *index, s *step) []store.Mutation {
	from := len(w.Mutations)
	w.Mutations = ix.appendStored(w.Mutations, s.old, s.new)
	if n := len(w.Mutations); n > from && w.Mutations[n-1].Value != "" {
		w.Mutations[n-1].Follows, s.lastPut = s.lastPut, int32(n)
	}
	return w.Mutations[from:]
}

func (*index) finish(*writeSet) error { return nil }
func (*index) seal(*writeSet)         {}

// appendChanges appends the mutations that keep the index in step when one of
// the table's entries changes: none, one, or two if the index key moves.
func (ix *index) appendChanges(dst []store.Mutation, before, after store.Entry) []store.Mutation {
	if !ix.primary() && ix.projected == nil && before != after && ix.sameKey(itemOf(before), itemOf(after)) {
		after = ix.entryFor(after)
		if after.Key == "" {
			return dst
		}
		return append(dst, mutation(ix.space, before, after, !ix.hidden()))
	}
	return appendReplacement(dst, ix.space, ix.entryFor(before), ix.entryFor(after), !ix.hidden())
}

// appendReplacement appends the mutations that put one entry of a space in place of
// another. Either may be zero. versioned is [store.Mutation.Versioned].
func appendReplacement(dst []store.Mutation, space *store.Space, before, after store.Entry, versioned bool) []store.Mutation {
	if before == after {
		return dst
	}
	if before.Value != "" && before.Key != after.Key {
		dst = append(dst, mutation(space, before, store.Entry{Key: before.Key}, versioned))
		before = store.Entry{}
	}
	if after.Key != "" {
		dst = append(dst, mutation(space, before, after, versioned))
	}
	return dst
}

// sameKey reports whether two items agree in the index's own key attributes.
func (ix *index) sameKey(a, b attr.Item) bool {
	own := ix.keyNames[len(ix.table.primary.keyNames):]
	return !a.IsZero() && !slices.ContainsFunc(own, func(name string) bool { return a.Get(name) != b.Get(name) })
}

// mutation replaces one of a space's entries. The key of before is not used.
func mutation(space *store.Space, before, after store.Entry, versioned bool) store.Mutation {
	return store.Mutation{
		Partition: space.Partition(after.Key), Entry: after,
		OldSize: before.Size, OldValue: before.Value, Versioned: versioned,
	}
}
