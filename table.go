package dynabolt

import (
	"context"

	"github.com/dynabolt/dynabolt/internal/attr"
	"github.com/dynabolt/dynabolt/internal/expr"
	"github.com/dynabolt/dynabolt/internal/op"
)

// Table is a view of a table whose items are of type T. Get one from
// [OpenTable]. Any number of views, of any types, may share a table.
//
// If T has a field tagged type=KIND, the view fills it in, reads only items of
// that kind, and never overwrites or deletes one of another.
//
// Nothing is shared with the caller: changing a T after a call changes nothing
// that is stored.
type Table[T any] struct{ view *view }

// Name returns the table's name.
func (t *Table[T]) Name() string { return t.view.name }

// Put stores an item, in place of any other with its key.
func (t *Table[T]) Put(ctx context.Context, item T, options ...WriteOption) error {
	_, err := perform(ctx, t.view, op.Put, Key{}, &item, options)
	return err
}

// Update changes parts of an item, atomically, and returns the result. If the
// item is absent it returns [ErrNotFound], unless [Upsert] is among the options.
func (t *Table[T]) Update(ctx context.Context, key Key, options ...UpdateOption) (T, error) {
	w, err := perform(ctx, t.view, op.Update, key, nil, options)
	if err != nil {
		return *new(T), err
	}
	return decodeAs[T](w.binding, "update", w.request[0].Key, w.request[0].New)
}

// Delete deletes an item. Deleting an absent one is no error; see [IfExists].
func (t *Table[T]) Delete(ctx context.Context, key Key, options ...WriteOption) error {
	_, err := perform(ctx, t.view, op.Delete, key, nil, options)
	return err
}

// perform makes one write: of *src for a Put, and otherwise to key.
func perform[O UpdateOption](ctx context.Context, v *view, verb op.Verb, key Key, src any, options []O) (*write, error) {
	b, err := v.bind(ctx)
	if err != nil {
		return nil, tableError(verbNames[verb], v.name, err)
	}
	w := &write{binding: b}
	req := &w.request[0]
	if req.Verb = verb; verb == op.Put {
		req.Item, err = b.encode(src)
	} else {
		req.Key, err = b.key(key)
	}
	for _, option := range options {
		if err == nil && any(option) != nil {
			err = option.addTo(w)
		}
	}
	if err == nil {
		err = w.finish()
	}
	if err == nil {
		err = b.explain(req, w.asked, w.upsert, v.db.items(ctx).Write(ctx, op.WriteSet{Writes: w.request[:]}))
	}
	if err == nil && w.old != nil {
		old := attr.Map(req.Old)
		if req.Old.IsZero() {
			old = attr.Value{}
		}
		err = decodeInto(old, w.old)
	}
	if err != nil {
		return nil, b.failWrite(req, err)
	}
	return w, nil
}

// A GetOption is an option for Get or GetMany. The zero GetOption does nothing.
type GetOption struct {
	selects  bool
	paths    []string
	eventual bool
}

// Select reads only the attributes at the given paths. The rest of the result
// is zero, so do not Put it back.
func Select(paths ...string) GetOption { return GetOption{selects: true, paths: paths} }

// EventuallyConsistent allows a stale answer, and is charged at half the
// capacity, as in DynamoDB.
func EventuallyConsistent() GetOption { return GetOption{eventual: true} }

// Get returns the item with a key, or [ErrNotFound].
func (t *Table[T]) Get(ctx context.Context, key Key, options ...GetOption) (T, error) {
	g, err := t.view.getter(ctx, options)
	if err != nil {
		return *new(T), tableError("get", t.view.name, err)
	}
	k, item, err := g.get(ctx, key)
	if err != nil {
		return *new(T), g.fail("get", k, err)
	}
	return decodeAs[T](g.binding, "get", k, item)
}

func decodeAs[T any](b *binding, operation string, key op.Key, item attr.Item) (T, error) {
	var decoded T
	if err := b.decode(item, &decoded); err != nil {
		return *new(T), b.fail(operation, key, err)
	}
	return decoded, nil
}

// A getter reads items by key.
type getter struct {
	*binding
	items      op.Items
	projection *expr.Projection
	eventual   bool
}

func (v *view) getter(ctx context.Context, options []GetOption) (g getter, err error) {
	if g.binding, err = v.bind(ctx); err != nil {
		return g, err
	}
	g.items = v.db.items(ctx)
	var selected GetOption
	for _, option := range options {
		g.eventual = g.eventual || option.eventual
		selected.selects, selected.paths = selected.selects || option.selects, append(selected.paths, option.paths...)
	}
	if selected.selects {
		g.projection, err = g.binding.projection(selected.paths)
	}
	return g, err
}

func (g *getter) get(ctx context.Context, key Key) (op.Key, attr.Item, error) {
	k, err := g.key(key)
	if err != nil {
		return k, attr.Item{}, err
	}
	item, err := g.items.Get(ctx, op.Get{Table: g.name, Key: k, Eventual: g.eventual, Live: true})
	if err == nil && (item.IsZero() || !g.ofKind.Match(item)) {
		err = ErrNotFound
	}
	return k, g.projection.Apply(item), err
}
