package dynabolt

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/dynabolt/dynabolt/internal/attr"
	"github.com/dynabolt/dynabolt/internal/op"
)

// Cursor is a position in a query's order. It is safe in a URL, and stays valid
// across restarts and whatever becomes of the item that it follows.
//
// A cursor cannot move a query outside its key condition. It is not encrypted:
// its holder can read the key of the last item examined.
type Cursor string

// A cursor is, in base64, a checksum and then the key attributes as an item.
// The checksum also covers what identifies the query.
const (
	cursorSumSize   = 8
	maxCursorLength = 32 << 10 // above that of the largest keys
)

func cursorAt(last attr.Item, req *op.Range) Cursor {
	if last.IsZero() {
		return ""
	}
	raw := binary.BigEndian.AppendUint64(nil, cursorSum(last, req))
	return Cursor(base64.RawURLEncoding.EncodeToString(append(raw, last.Data()...)))
}

func cursorSum(last attr.Item, req *op.Range) uint64 {
	identity := fmt.Appendf(make([]byte, 0, 256), "%s/%s/%d/%d/%t/", req.Table, req.Index, req.Segment, req.Segments, req.Descending)
	for _, v := range req.Partition {
		identity = attr.Append(identity, v)
	}
	return xxhash.Sum64(append(identity, last.Data()...))
}

// position returns the key attributes after which req starts.
func (c Cursor) position(req *op.Range) (attr.Item, error) {
	if c == "" {
		return attr.Item{}, nil
	}
	if len(c) > maxCursorLength {
		return attr.Item{}, op.Exceeded(op.RuleStartKey, "the cursor's length", len(c), maxCursorLength)
	}
	if raw, err := base64.RawURLEncoding.Strict().DecodeString(string(c)); err == nil && len(raw) > cursorSumSize {
		last := attr.ItemFromData(string(raw[cursorSumSize:]))
		if _, err := last.Check(); err == nil && binary.BigEndian.Uint64(raw) == cursorSum(last, req) {
			return last, nil
		}
	}
	return attr.Item{}, op.Invalidf(op.RuleStartKey, "the cursor is malformed, or belongs to another query")
}
