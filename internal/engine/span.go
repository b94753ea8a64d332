package engine

import (
	"github.com/dynabolt/dynabolt/internal/attr"
	"github.com/dynabolt/dynabolt/internal/expr"
	"github.com/dynabolt/dynabolt/internal/op"
	"github.com/dynabolt/dynabolt/internal/store"
)

// span returns the keys of the index that a request has left to read.
func (ix *index) span(req *op.Range) (span store.Span, err error) {
	if len(req.Partition) == 0 {
		span, err = scanSpan(req)
	} else {
		span, err = ix.querySpan(req)
	}
	if span.Descending = req.Descending; err != nil || req.After.IsZero() {
		return span, err
	}

	// The start is a position in the order, whether or not an item is there.
	key, err := ix.table.encodeKey(ix.table.Schema.KeyOf(req.After))
	if err == nil {
		key = ix.entryFor(store.Entry{Key: key, Value: req.After.Data()}).Key
	}
	switch {
	case key == "" || req.After.Only(ix.keyNames) != req.After:
		return span, op.Invalidf(op.RuleStartKey, "the cursor does not have the attributes of the key")
	case !span.Contains(key):
		return span, op.Invalidf(op.RuleStartOutside, "the cursor lies outside the query's key condition")
	}
	return span.After(key), nil
}

func scanSpan(req *op.Range) (store.Span, error) {
	switch {
	case len(req.Equal) > 0 || req.Bound.Value.Exists():
		return store.Span{}, op.Invalidf(op.RuleKeyCondition, "a condition on the sort key needs a partition key")
	case req.Segments == 0 && req.Segment == 0:
		return store.Span{}, nil
	case req.Segments > op.MaxSegments:
		return store.Span{}, op.Exceeded(op.RuleSegment, "the number of segments", req.Segments, op.MaxSegments)
	case req.Segment < 0 || req.Segment >= req.Segments:
		return store.Span{}, op.Invalidf(op.RuleSegment, "there is no segment %d among %d, which count from 0", req.Segment, req.Segments)
	}
	return store.Span{Start: attr.SegmentStart(req.Segment, req.Segments), End: attr.SegmentStart(req.Segment+1, req.Segments)}, nil
}

func (ix *index) querySpan(req *op.Range) (store.Span, error) {
	if err := ix.checkKeyCondition(req); err != nil {
		return store.Span{}, err
	}
	prefix := attr.AppendPartitionKey(make([]byte, 0, keySpace), req.Partition...)
	for _, v := range req.Equal {
		prefix = attr.AppendKey(prefix, v)
	}
	start, end := req.Bound.Keys(prefix)
	return store.Span{Start: start, End: end}, nil
}

func (ix *index) checkKeyCondition(req *op.Range) *op.Error {
	keys, bound := &ix.Keys, &req.Bound
	conditions := len(req.Equal)
	if bound.Value.Exists() {
		conditions++
	}
	switch {
	case req.Segments != 0 || req.Segment != 0:
		return op.Invalidf(op.RuleSegment, "only a scan has segments")
	case len(req.Partition) != len(keys.Partition):
		return op.Invalidf(op.RuleKeyCondition, "the partition key takes %d values, not %d", len(keys.Partition), len(req.Partition))
	case conditions > len(keys.Sort):
		return op.Invalidf(op.RuleKeyCondition, "the sort key has %d attributes, and the query has conditions for %d", len(keys.Sort), conditions)
	}
	for i, v := range req.Partition {
		if err := checkKeyValue(keys.Partition[i], v, op.MaxPartitionKeyBytes); err != nil {
			return err
		}
	}
	for i, v := range req.Equal {
		if err := checkKeyValue(keys.Sort[i], v, op.MaxSortKeyBytes); err != nil {
			return err
		}
	}
	if !bound.Value.Exists() {
		return nil
	}
	switch a := keys.Sort[len(req.Equal)]; {
	case !bound.Op.Indexable():
		return op.Invalidf(op.RuleKeyCondition, "%s cannot be used on a key", bound.Op)
	case bound.Value.Kind() != a.Kind:
		return errKeyKind(a, bound.Value)
	case bound.Op == expr.BeginsWith && a.Kind == attr.KindNumber:
		return op.Invalidf(op.RuleKeyCondition, "a number has no prefix to match").About(a.Name)
	case bound.Op == expr.Between && bound.Upper.Kind() != a.Kind:
		return errKeyKind(a, bound.Upper)
	case bound.Op == expr.Between && attr.Compare(bound.Value, bound.Upper) > 0:
		return op.Invalidf(op.RuleBoundOrder, "the lower bound %s is above the upper bound %s", bound.Value, bound.Upper).About(a.Name)
	}
	return nil
}
