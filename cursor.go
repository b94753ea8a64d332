package dynabolt

import (
	"fmt"

	"github.com/dynabolt/dynabolt/internal/attr"
	"github.com/dynabolt/dynabolt/internal/op"
)

// Cursor is a position in a query's order. It is safe in a URL, and stays valid
// across restarts and whatever becomes of the item that it follows.
//
// A cursor cannot move a query outside its key condition. It is not encrypted:
// its holder can read the key of the last item examined.
type Cursor string

// A cursor is a token whose place is the key attributes, as an item.
func cursorAt(last attr.Item, req *op.Range) Cursor {
	if last.IsZero() {
		return ""
	}
	return Cursor(op.SealToken(identify(req), last.Data()))
}

// identify returns what a cursor must have in common with the query it is for.
func identify(req *op.Range) []byte {
	identity := fmt.Appendf(make([]byte, 0, 256), "%s/%s/%d/%d/%t/", req.Table, req.Index, req.Segment, req.Segments, req.Descending)
	for _, v := range req.Partition {
		identity = attr.Append(identity, v)
	}
	return identity
}

// position returns the key attributes after which req starts.
func (c Cursor) position(req *op.Range) (attr.Item, error) {
	if c == "" {
		return attr.Item{}, nil
	}
	if place, ok := op.OpenToken(identify(req), string(c)); ok {
		last := attr.ItemFromData(place)
		if _, err := last.Check(); err == nil {
			return last, nil
		}
	}
	return attr.Item{}, op.Invalidf(op.RuleStartKey, "the cursor is malformed, or belongs to another query")
}
