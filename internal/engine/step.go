package engine

import (
	"errors"
	"slices"

	"github.com/dynabolt/dynabolt/internal/attr"
	"github.com/dynabolt/dynabolt/internal/expr"
	"github.com/dynabolt/dynabolt/internal/op"
	"github.com/dynabolt/dynabolt/internal/store"
)

// A step is one item's part in a write set.
type step struct {
	table    *table
	write    *op.Write   // nil in a transaction, which has worked out new already
	old, new store.Entry // both always have the key
	writes   bool        // whether it is charged as a write
	expired  bool        // whether the write took old for absent
}

func (s *step) partition() *store.Partition { return s.table.primary.space.Partition(s.old.Key) }

// bytes is what the step counts toward op.MaxAtomicBytes.
func (s *step) bytes() int {
	if !s.writes {
		return 0
	}
	return max(len(s.new.Key), int(s.new.Size))
}

// newStep does all that can be done for a write before its item is read.
func newStep(t *table, w *op.Write) (s step, err error) {
	s = step{table: t, write: w, writes: true}
	key := w.Key
	switch w.Verb {
	case op.Put:
		if s.new, err = checkItem(w.Item); err != nil {
			return s, err
		}
		key = t.Schema.KeyOf(w.Item)
	case op.Update:
		if err := w.Update.Check(); err != nil {
			return s, op.Invalid(err)
		}
		for i := range w.Update {
			if name := w.Update[i].Path.Name; t.Schema.Keys.Has(name) {
				return s, op.Invalidf(op.RuleKeyUpdated, "an update cannot change the key").About(name)
			}
		}
	case op.Delete, op.Check:
	}
	if s.old.Key, err = t.encodeKey(key); err == nil && w.Verb == op.Put {
		err = t.checkFollowed(w, w.Item, attr.Item{})
	}
	s.new.Key = s.old.Key
	return s, err
}

// checkItem checks an item, and returns its entry less the key.
func checkItem(item attr.Item) (store.Entry, error) {
	size, err := item.Check()
	if err != nil {
		return store.Entry{}, op.Invalid(err)
	}
	return sizedEntry(item, size)
}

// checkUpdated is checkItem for what an update made of old, which has a size.
// An update with few actions needs only the attributes that it touched checked.
func checkUpdated(item, old attr.Item, size int, update expr.Update) (store.Entry, error) {
	const few = 4
	if old.IsZero() || len(update) > few {
		return checkItem(item)
	}
	for i := range update {
		name := update[i].Path.Name
		if slices.ContainsFunc(update[:i], func(a expr.Action) bool { return a.Path.Name == name }) {
			continue
		}
		before, _ := attr.CheckField(name, old.Get(name))
		after, err := attr.CheckField(name, item.Get(name))
		if size += after - before; err != nil {
			return store.Entry{}, op.Invalid(err)
		}
	}
	return sizedEntry(item, size)
}

// checkFollowed checks the attributes that indexes and expiry follow. A writer
// that relies on expiry may not store a time as text, which would never expire.
func (t *table) checkFollowed(w *op.Write, item, old attr.Item) error {
	if name := t.Schema.Expiry.Attribute; w.Live && name != "" {
		if v := item.Get(name); v.Kind() == attr.KindString && v != old.Get(name) {
			return op.Invalidf(op.RuleOther, "expiry needs a number of Unix seconds, not the string %.64s", v).About(name)
		}
	}
	return t.checkIndexKeys(item, old)
}

func sizedEntry(item attr.Item, size int) (store.Entry, error) {
	if size > op.MaxItemBytes {
		return store.Entry{}, op.Exceeded(op.RuleItemSize, "the item's size in bytes", size, op.MaxItemBytes)
	}
	return store.Entry{Value: item.Data(), Size: int32(size)}, nil
}

// evaluate tests the write's condition on the old item and works out the new.
func (s *step) evaluate(e *Engine, tx *txn) error {
	w, old := s.write, itemOf(s.old)
	if s.expired = e.deadline(s.table, w.Live, tx).passed(old); s.expired {
		old = attr.Item{}
	}
	if w.Old = old; !w.Condition.Match(old) {
		return &op.Error{Kind: op.ErrConditionFailed}
	}
	switch w.Verb {
	case op.Update:
		base := old
		if old.IsZero() {
			base = s.table.Schema.KeyItem(w.Key)
		}
		item, err := w.Update.Apply(base)
		if err == nil && w.Vet != nil {
			err = w.Vet.Vet(item)
		}
		if err != nil {
			return op.Invalid(err)
		}
		if old.IsZero() && item == base && len(w.Update) > 0 && !w.Create {
			break // removing from an absent item does not create it
		}
		if s.new, err = checkUpdated(item, old, int(s.old.Size), w.Update); err == nil {
			err = s.table.checkFollowed(w, item, old)
		}
		if s.new.Key = s.old.Key; err != nil {
			return err
		}
	case op.Check:
		s.new, w.New = s.old, old
		return nil
	case op.Put, op.Delete:
	}
	w.New = itemOf(s.new)
	return nil
}

// fail marks err as this step's, and returns it.
func (s *step) fail(err error) error {
	if refusal, ok := errors.AsType[*op.Error](err); ok && s.write == nil {
		refusal.Table = s.table.Schema.Name
		refusal.Key = attr.ItemFromData(max(s.old.Value, s.new.Value)).Only(s.table.primary.keyNames)
	}
	if s.write != nil {
		s.write.Err = err
	}
	return err
}
