package dynabolt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/dynabolt/dynabolt/internal/attr"
	"github.com/dynabolt/dynabolt/internal/op"
	"github.com/dynabolt/dynabolt/internal/partiql"
)

// Exec runs a PartiQL statement on one item, with an argument for each ?.
//
// INSERT, UPDATE and DELETE return what their RETURNING asks for, or the zero
// Item. They return [ErrConditionFailed] if INSERT finds an item, if UPDATE finds
// none, or if the item fails the rest of the WHERE. EXISTS(SELECT ...) returns
// it unless the item is there and passes.
//
// A SELECT must fix the table's whole key, and returns the item or
// [ErrNotFound]. For any other, use [DB.Select].
func (db *DB) Exec(ctx context.Context, statement string, args ...any) (Item, error) {
	c, values := newCall(statement, args, make([]attr.Value, 0, fewArguments))
	if c.reads() {
		return c.get(ctx, db, values)
	}
	w, err := c.write(ctx, db, values)
	if err != nil {
		return Item{}, err
	}
	writes := []op.Write{w}
	err = db.items(ctx).Write(ctx, op.WriteSet{Writes: writes})
	return c.result(ctx, db, &writes[0], err)
}

// Statement is one statement of a batch, with an argument for each ?.
type Statement struct {
	Text string
	Args []any
}

// Outcome is what [DB.Exec] would have returned for one statement of a batch.
type Outcome struct {
	Item Item
	Err  error
}

// ExecBatch runs statements in turn, as [DB.Exec] does, and returns an outcome
// for each. One that fails does not stop the others. On disk it is far faster
// than one Exec each. For all or nothing, use Exec in [DB.Transact].
func (db *DB) ExecBatch(ctx context.Context, statements ...Statement) []Outcome {
	outcomes := make([]Outcome, len(statements))
	b := statementBatch{db: db}
	for i, s := range statements {
		outcome := &outcomes[i]
		c, values := newCall(s.Text, s.Args, nil)
		if c.reads() || len(b.writes) == chunkWrites {
			b.flush(ctx)
		}
		if c.reads() {
			outcome.Item, outcome.Err = c.get(ctx, db, values)
		} else if w, err := c.write(ctx, db, values); err != nil {
			outcome.Err = err
		} else {
			b.writes, b.calls, b.outcomes = append(b.writes, w), append(b.calls, c), append(b.outcomes, outcome)
		}
	}
	b.flush(ctx)
	return outcomes
}

// A statementBatch is writes that wait to be made together.
type statementBatch struct {
	db       *DB
	writes   []op.Write
	calls    []call
	outcomes []*Outcome
}

func (b *statementBatch) flush(ctx context.Context) {
	for done := 0; done < len(b.writes); {
		rest := b.writes[done:]
		err := b.db.items(ctx).Write(ctx, op.WriteSet{Writes: rest})
		// A set stops at a write that fails, and a failed disk marks them all. An
		// error that marks none concerns them all too.
		if i := slices.IndexFunc(rest, func(w op.Write) bool { return w.Err != nil }); i >= 0 {
			for i+1 < len(rest) && rest[i+1].Err != nil {
				i++
			}
			rest, err = rest[:i+1], nil
		}
		for i := range rest {
			outcome := b.outcomes[done]
			outcome.Item, outcome.Err = b.calls[done].result(ctx, b.db, &rest[i], cmp.Or(rest[i].Err, err))
			done++
		}
	}
	b.writes, b.calls, b.outcomes = b.writes[:0], b.calls[:0], b.outcomes[:0]
}

// fewArguments is how many arguments are encoded without allocating.
const fewArguments = 8

// A call is a statement, and the first mistake in it or its arguments.
type call struct {
	statement *partiql.Statement
	err       error
}

// newCall also appends the encoded arguments to space. They travel apart from
// the call, which lets them stay on the stack.
func newCall(text string, args []any, space []attr.Value) (call, []attr.Value) {
	s, err := partiql.Prepare(text)
	for i := 0; i < len(args) && err == nil; i++ {
		var v attr.Value
		if v, err = codecs.Operand(nil, args[i]); err != nil {
			err = op.Invalid(fmt.Errorf("argument %d: %w", i+1, err))
		}
		space = append(space, cmp.Or(v, attr.Null()))
	}
	return call{s, err}, space
}

func (c *call) reads() bool { return c.statement != nil && c.statement.Verb == partiql.Select }

// failStatement returns err, which is not nil, as the failure of a statement.
func failStatement(s *partiql.Statement, err error) *Error {
	if s == nil {
		return describe(&Error{Op: "parse", Err: err})
	}
	return describe(&Error{Op: strings.ToLower(s.Verb.String()), Table: s.Table, Index: s.Index, Err: err})
}

func (c *call) schema(ctx context.Context, db *DB) (*op.Schema, error) {
	if err := cmp.Or(db.usable(), c.err); err != nil {
		return nil, err
	}
	return db.backend.Schema(ctx, c.statement.Table)
}

func (c *call) write(ctx context.Context, db *DB, values []attr.Value) (w op.Write, err error) {
	schema, err := c.schema(ctx, db)
	if err == nil {
		w, err = c.statement.Write(schema, values)
	}
	if err != nil {
		return w, failStatement(c.statement, err)
	}
	w.Live = true
	return w, nil
}

// result returns what a write that was attempted gives its caller.
func (c *call) result(ctx context.Context, db *DB, w *op.Write, err error) (Item, error) {
	if err == nil {
		return Item(c.statement.Returned(&w.Outcome)), nil
	}
	e := failStatement(c.statement, err)
	if schema, err := c.schema(ctx, db); err == nil {
		e.Key = Item(cmp.Or(w.Item.Only(schema.Keys.Names()), schema.KeyItem(w.Key)))
	}
	if errors.Is(err, ErrConditionFailed) {
		if e.Stored = Item(w.Old); w.Verb == op.Put {
			e.Err = fmt.Errorf("%w: an item has this key already", err)
		} else if w.Old.IsZero() {
			e.Err = fmt.Errorf("%w: no item has this key", err)
		}
	}
	return Item{}, e
}

// plan returns the plan of a SELECT, which the caller releases.
func (c *call) plan(ctx context.Context, db *DB, values []attr.Value) (*partiql.Plan, error) {
	schema, err := c.schema(ctx, db)
	if err != nil {
		return nil, err
	}
	if !c.reads() {
		return nil, invalidf("Select only reads; run this statement with Exec")
	}
	return c.statement.Plan(schema, values)
}

func (c *call) get(ctx context.Context, db *DB, values []attr.Value) (Item, error) {
	plan, err := c.plan(ctx, db, values)
	if err != nil {
		return Item{}, failStatement(c.statement, err)
	}
	defer plan.Release()
	if _, ok := plan.Key(); !ok {
		return Item{}, failStatement(c.statement, invalidf("the WHERE does not fix one key of the table; run this statement with Select"))
	}
	page, err := plan.Next(ctx, db.items(ctx), partiql.Options{Live: true})
	if len(page.Items) == 0 {
		return Item{}, failStatement(c.statement, cmp.Or(err, ErrNotFound))
	}
	return Item(page.Items[0]), nil
}

// Selection is a PartiQL SELECT with its arguments. Like a [Query] it is an
// immutable value, and a mistake is reported when it runs: by [Selection.All] or
// [Selection.Page].
type Selection struct {
	db       *DB
	call     call
	values   []attr.Value
	limit    int
	after    Cursor
	eventual bool
}

// Select returns a PartiQL SELECT, with an argument for each ?. It is a scan
// unless its WHERE fixes the partition key; [DB.Explain] tells. A statement that
// writes is [ErrInvalid] here, and runs at once in [DB.Exec].
func (db *DB) Select(statement string, args ...any) Selection {
	c, values := newCall(statement, args, make([]attr.Value, 0, len(args)))
	return Selection{db: db, call: c, values: values}
}

// Limit stops after n items have passed the WHERE.
func (s Selection) Limit(n int) Selection {
	if s.limit = n; n < 1 {
		s.call.err = cmp.Or[error](s.call.err, invalidf("Limit must be at least 1, not %d", n))
	}
	return s
}

// StartAfter continues from the LastEvaluatedKey of an earlier page. The empty
// cursor is the start. One that is malformed, or from another statement or other
// arguments, is [ErrInvalid].
func (s Selection) StartAfter(cursor Cursor) Selection {
	s.after = cursor
	return s
}

// EventuallyConsistent is like the option [EventuallyConsistent].
func (s Selection) EventuallyConsistent() Selection {
	s.eventual = true
	return s
}

// All yields every item, as [Query.All] does.
func (s Selection) All(ctx context.Context) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		err := s.run(ctx, func(_ *partiql.Plan, page partiql.Page) (bool, error) {
			for _, item := range page.Items {
				if err := ctx.Err(); err != nil || !yield(Item(item), nil) {
					return false, err
				}
			}
			return true, nil
		})
		if err != nil {
			yield(Item{}, err)
		}
	}
}

// Page returns one page, as [Query.Page] does.
func (s Selection) Page(ctx context.Context) (Page[Item], error) {
	var result Page[Item]
	err := s.run(ctx, func(plan *partiql.Plan, page partiql.Page) (bool, error) {
		result.Items = slices.Grow(result.Items, len(page.Items))
		for _, item := range page.Items {
			result.Items = append(result.Items, Item(item))
		}
		result.Scanned += page.Scanned
		result.LastEvaluatedKey = Cursor(plan.Token())
		return s.limit > 0, nil
	})
	if err != nil {
		return Page[Item]{}, err
	}
	return result, nil
}

// run reads pages up to the limit, for as long as visit wants more.
func (s *Selection) run(ctx context.Context, visit func(*partiql.Plan, partiql.Page) (bool, error)) error {
	plan, err := s.call.plan(ctx, s.db, s.values)
	if err != nil {
		return failStatement(s.call.statement, err)
	}
	defer plan.Release()
	options := partiql.Options{Eventual: s.eventual, Live: true, MaxMatched: s.limit}
	err = plan.Seek(string(s.after))
	for more := true; err == nil && more && !plan.Done(); {
		var page partiql.Page
		if page, err = plan.Next(ctx, s.db.items(ctx), options); err == nil {
			more, err = visit(plan, page)
		}
		if s.limit > 0 {
			options.MaxMatched -= len(page.Items)
			more = more && options.MaxMatched > 0
		}
	}
	if err != nil {
		return failStatement(s.call.statement, err)
	}
	return nil
}

// Access is how a statement reaches its items.
type Access string

// The kinds of access.
const (
	AccessGet   Access = "Get"   // items by key
	AccessQuery Access = "Query" // ranges within partition keys
	AccessScan  Access = "Scan"  // every item of a table or index
	AccessWrite Access = "Write" // one item by key, for any statement but SELECT
)

// Plan says how a statement would run.
type Plan struct {
	Access       Access // the dearest, if the requests differ
	Table, Index string
	Requests     int  // the keys and ranges that the WHERE comes to
	Filtered     bool // a SELECT reads, and is charged for, items that it may then drop
}

// String spells the plan, as in "Query orders.by-status, 2 requests, filtered".
func (p Plan) String() string {
	text := string(p.Access) + " " + p.Table
	if p.Index != "" {
		text += "." + p.Index
	}
	if p.Requests != 1 {
		text += fmt.Sprintf(", %d requests", p.Requests)
	}
	if p.Filtered {
		text += ", filtered"
	}
	return text
}

var accesses = [...]Access{partiql.Get: AccessGet, partiql.Query: AccessQuery, partiql.Scan: AccessScan}

// Explain says how a PartiQL statement would run. It reads and writes no item.
func (db *DB) Explain(ctx context.Context, statement string, args ...any) (Plan, error) {
	c, values := newCall(statement, args, nil)
	if !c.reads() {
		w, err := c.write(ctx, db, values)
		if err != nil {
			return Plan{}, err
		}
		return Plan{Access: AccessWrite, Table: w.Table, Requests: 1}, nil
	}
	plan, err := c.plan(ctx, db, values)
	if err != nil {
		return Plan{}, failStatement(c.statement, err)
	}
	defer plan.Release()
	return Plan{accesses[plan.Access()], c.statement.Table, c.statement.Index, plan.Reads(), plan.Filtered()}, nil
}
