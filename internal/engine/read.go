package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/dynabolt/dynabolt/internal/backend"
	"github.com/dynabolt/dynabolt/internal/model/attr"
	"github.com/dynabolt/dynabolt/internal/store"
)

// Get implements [backend.Items].
func (e *Engine) Get(ctx context.Context, req backend.Get) (attr.Item, error) {
	var r store.Reader
	item, err := e.get(ctx, &req, nil, &r)
	if err := e.settle(r.Seen, err); err != nil {
		return attr.Item{}, err
	}
	return item, nil
}

// get reads an item, in tx unless that is nil.
func (e *Engine) get(ctx context.Context, req *backend.Get, tx *txn, r *store.Reader) (attr.Item, error) {
	t, err := e.table(ctx, req.Table)
	if err != nil {
		return attr.Item{}, err
	}
	key, err := t.encodeKey(req.Key)
	if err != nil {
		return attr.Item{}, err
	}
	p := t.primary.space.Partition(key)
	if err := tx.awaitTurn(ctx, p, key); err != nil {
		return attr.Item{}, err
	}
	lagged := e.lagFor(t.primary, req.Eventual, tx)
	var entry store.Entry
	err = r.Read(p, func() (err error) {
		entry, err = tx.load(t, key, r)
		entry = lagged.shown(p, entry)
		return err
	})
	if err != nil {
		return attr.Item{}, e.explainDrop(t, "", err)
	}
	price := readPrice(t.primary, req.Eventual, tx)
	if err := e.pay(ctx, bill{{index: t.primary, key: key, cost: cost(int(entry.Size), readUnitBytes, price)}}, req.Accounting); err != nil {
		return attr.Item{}, err
	}
	if e.deadline(t, req.ShowExpired, tx).passed(itemOf(entry)) {
		return attr.Item{}, nil
	}
	return itemOf(entry), nil
}

// explainDrop turns store.ErrDropped, from a read that raced with the deletion of an
// index or a table, into the error that a later read would get.
func (e *Engine) explainDrop(was *table, index string, err error) error {
	if !errors.Is(err, store.ErrDropped) {
		return err
	}
	name := was.Schema.Name
	if err := e.awaitSchema(); err != nil {
		return err
	}
	if t := e.lookup(name); t != nil && t.Items == was.Items {
		return &backend.Error{Kind: backend.ErrIndexNotFound, Table: name, Index: index}
	}
	return &backend.Error{Kind: backend.ErrTableNotFound, Table: name}
}

// awaitSchema waits for a schema change in progress to be published.
func (e *Engine) awaitSchema() error { return e.store.Wait(e.store.Quiesce(func() {})) }

// Read implements [backend.Items].
func (e *Engine) Read(ctx context.Context, req *backend.Range) (backend.Page, error) {
	var r store.Reader
	page, err := e.read(ctx, req, nil, &r)
	if err := e.settle(r.Seen, err); err != nil {
		return backend.Page{}, err
	}
	return page, nil
}

// A pager fills one page.
type pager struct {
	req      *backend.Range
	index    *index
	tx       *txn
	reader   *store.Reader
	lagged   *lagBuffer // nil unless the read lags
	fetch    bool       // whether attributes that the index lacks are read from the table
	price    halfUnits
	deadline deadline
	peek     bool // whether only the table can say that an item has expired

	page         backend.Page
	bytes        int
	fetched      halfUnits
	fetchedBytes int
	followed     bool   // whether the item being visited came by a reference, and so may be kept
	stop         string // the key at which the page ended early
	err          error
}

// read reads a page, in tx unless that is nil. Each partition is read at one
// moment. A query stays in one partition, so its page is of one moment too.
func (e *Engine) read(ctx context.Context, req *backend.Range, tx *txn, r *store.Reader) (backend.Page, error) {
	t, err := e.table(ctx, req.Table)
	if err != nil {
		return backend.Page{}, err
	}
	ix := t.index(req.Index)
	switch {
	case ix == nil || ix.hidden():
		return backend.Page{}, &backend.Error{Kind: backend.ErrIndexNotFound, Table: req.Table, Index: req.Index}
	case ix.Building:
		return backend.Page{}, &backend.Error{Kind: backend.ErrIndexBuilding, Table: req.Table, Index: req.Index}
	}
	span, err := ix.span(req)
	if err != nil {
		return backend.Page{}, err
	}
	g := pager{req: req, index: ix, tx: tx, reader: r, price: readPrice(ix, req.Eventual, tx), page: backend.Page{Items: req.Into[:0]}}
	g.fetch, err = req.NeedsTable(&ix.Index, ix.projected)
	if err != nil {
		return backend.Page{}, err
	}
	g.deadline = e.deadline(t, req.ShowExpired, tx)
	g.lagged = e.lagFor(ix, req.Eventual, tx)
	g.peek = g.deadline != deadline{} && ix.projected != nil && !slices.Contains(ix.projected, g.deadline.Attribute)
	for p, share := range ix.space.Cut(span) {
		if err := g.readPartition(p, share); err != nil {
			return backend.Page{}, e.explainDrop(t, ix.Name, err)
		}
		if g.stop != "" {
			break
		}
	}

	// Reads are charged before the filter and the projection, and a scan for each key
	// range that it has looked in.
	c := charge{index: ix, key: span.Start, scan: len(req.Partition) == 0, cost: cost(g.bytes, readUnitBytes, g.price)}
	if c.scan {
		c.cost = max(c.cost, g.price*halfUnits(ix.keyRangesIn(span, g.stop)))
	}
	b := append(make(bill, 0, 2), c)
	if g.fetched > 0 {
		c.index, c.cost = t.primary, g.fetched
		b = append(b, c)
	}
	return g.page, e.pay(ctx, b, req.Accounting)
}

// readPartition reads p at one moment, with the items that its entries need.
func (g *pager) readPartition(p *store.Partition, span store.Span) error {
	if g.index.primary() {
		return g.reader.Read(p, func() error { return g.walk(p, span) })
	}
	needed := span
	if !g.index.Local {
		needed = store.Span{}
	}
	before := *g
	return g.reader.Join(p, g.index.table.primary.space, needed, func() error {
		*g = before
		return g.walk(p, span)
	})
}

func (g *pager) walk(p *store.Partition, span store.Span) error {
	if g.req.ReverseTies && !g.index.primary() {
		return g.walkReversingTies(p, span)
	}
	return g.walkInOrder(p, span)
}

func (g *pager) walkInOrder(p *store.Partition, span store.Span) error {
	var err error
	if g.tx != nil {
		err = g.tx.walk(g, p, span)
	} else {
		err = g.reader.Walk(p, span, g.lagged.layer(p), g.visit)
	}
	return cmp.Or(err, g.err)
}

// visit adds an entry to the page, and reports whether there is room for more.
func (g *pager) visit(entry store.Entry) bool {
	req, projected := g.req, g.index.itemIn(&entry)
	item := projected
	g.page.Scanned++
	g.bytes += int(entry.Size)
	g.followed = entry.Value == inTable && g.readsItems()
	switch {
	case g.followed:
		item, g.err = g.index.referent(projected, g.reader, g.reader.Hold)
		projected = item
	case g.fetch || g.peek:
		item, g.err = g.fetchItem(projected)
	}
	if g.err != nil {
		g.stop = g.reader.Keep(entry.Key)
		return false
	}
	if !item.IsZero() && (req.Filter == nil || req.Filter.Match(item)) && !g.deadline.passed(item) {
		g.page.Matched++
		switch {
		case req.CountOnly:
		case req.Projection != nil:
			g.keep(req.Projection.Apply(item))
		case !req.Whole:
			g.keep(projected)
		default:
			g.keep(item)
		}
	}
	if g.bytes+g.fetchedBytes < backend.PageBytes && g.page.Scanned != req.MaxScanned && (req.MaxMatched == 0 || g.page.Matched < req.MaxMatched) {
		return true
	}
	g.page.Last = g.index.itemIn(&entry).Only(g.index.keyNames)
	g.stop = g.reader.Keep(entry.Key)
	return false
}

func (g *pager) keep(item attr.Item) {
	if !g.followed {
		item = attr.ItemFromData(g.reader.Keep(item.Data()))
	}
	g.page.Items = append(g.page.Items, item)
}

// readsItems reports whether the page needs more of its entries than their number.
func (g *pager) readsItems() bool {
	return !g.req.CountOnly || g.req.Filter != nil || g.deadline != deadline{}
}

// fetchItem returns the whole item behind an entry of a partial index. It is zero
// if the index lags, and the item has left that place in it.
func (g *pager) fetchItem(partial attr.Item) (attr.Item, error) {
	t := g.index.table
	items, key, err := t.placeOf(partial)
	if err != nil {
		return attr.Item{}, err
	}
	if err := g.reader.Hold(items); err != nil {
		return attr.Item{}, err
	}
	entry, err := g.tx.load(t, key, g.reader)
	if !g.fetch || g.req.Eventual {
		entry = g.lagged.shown(items, entry)
	}
	if g.fetch {
		g.fetchedBytes += int(entry.Size)
		g.fetched += cost(int(entry.Size), readUnitBytes, readPrice(t.primary, g.req.Eventual, g.tx))
	}
	if g.lagged != nil && !g.index.sameKey(itemOf(entry), partial) {
		return attr.Item{}, err
	}
	return itemOf(entry), err
}
