package engine

import (
	"github.com/dynabolt/dynabolt/internal/attr"
	"github.com/dynabolt/dynabolt/internal/op"
	"github.com/dynabolt/dynabolt/internal/store"
)

// keySpace is enough for most keys to be built on the stack.
const keySpace = 128

// fitsKey reports whether v can be one value of a key. limit depends on its side.
func fitsKey(a op.KeyAttribute, v attr.Value, limit int) bool {
	return v.Kind() == a.Kind && v.Data() != "" && len(v.Data()) <= limit
}

// checkKeyValue says why a value fails fitsKey, or returns nil.
func checkKeyValue(a op.KeyAttribute, v attr.Value, limit int) *op.Error {
	switch size := len(v.Data()); {
	case fitsKey(a, v, limit):
		return nil
	case !v.Exists():
		return op.Invalidf(op.RuleKeyMissing, "the key needs it").About(a.Name)
	case v.Kind() != a.Kind:
		return errKeyKind(a, v)
	case size == 0:
		err := op.Invalidf(op.RuleKeyEmpty, "a key cannot be empty").About(a.Name)
		err.Expected = a.Kind
		return err
	default:
		return op.Exceeded(op.RuleKeySize, "the key's size in bytes", size, limit).About(a.Name)
	}
}

func errKeyKind(a op.KeyAttribute, v attr.Value) *op.Error {
	err := op.Invalidf(op.RuleKeyKind, "the key is a %s, not a %s", a.Kind, v.Kind()).About(a.Name)
	err.Expected, err.Actual = a.Kind, v.Kind()
	return err
}

// appendKey checks a table key and appends its byte form.
func (t *table) appendKey(dst []byte, key op.Key) ([]byte, error) {
	keys := &t.Schema.Keys
	if err := checkKeyValue(keys.Partition[0], key.Partition, op.MaxPartitionKeyBytes); err != nil {
		return nil, err
	}
	dst = attr.AppendPartitionKey(dst, key.Partition)
	if len(keys.Sort) == 0 {
		if key.Sort.Exists() {
			return nil, op.Invalidf(op.RuleKeyMissing, "the table has no sort key")
		}
		return dst, nil
	}
	if err := checkKeyValue(keys.Sort[0], key.Sort, op.MaxSortKeyBytes); err != nil {
		return nil, err
	}
	return attr.AppendKey(dst, key.Sort), nil
}

// encodeKey checks a table key and returns its byte form.
func (t *table) encodeKey(key op.Key) (string, error) {
	encoded, err := t.appendKey(make([]byte, 0, keySpace), key)
	return string(encoded), err
}

// appendKey appends the key under which a secondary index holds an item: its
// own attributes and then the table key, which makes it unique. It reports
// false if the item lacks one of them or has an unfit value there.
func (ix *index) appendKey(dst []byte, tableKey string, item attr.Item) ([]byte, bool) {
	var partition [op.MaxKeyAttributes]attr.Value
	for i, a := range ix.Keys.Partition {
		if partition[i] = item.Get(a.Name); !fitsKey(a, partition[i], op.MaxPartitionKeyBytes) {
			return nil, false
		}
	}
	if ix.hidden() {
		dst = append(dst, tableKey[0]&^(256/store.Partitions-1))
	} else {
		dst = attr.AppendPartitionKey(dst, partition[:len(ix.Keys.Partition)]...)
	}
	for _, a := range ix.Keys.Sort {
		v := item.Get(a.Name)
		if !fitsKey(a, v, op.MaxSortKeyBytes) {
			return nil, false
		}
		dst = attr.AppendKey(dst, v)
	}
	return append(dst, tableKey[attr.HashSize:]...), true
}

// checkIndexKeys refuses an item with an unfit value in an index's key. A value
// that the old item had too is let be: it is older than the index, which leaves
// the item out.
func (t *table) checkIndexKeys(item, old attr.Item) error {
	for _, ix := range t.indexes[:len(t.Schema.Indexes)] {
		for side, attributes := range [...][]op.KeyAttribute{ix.Keys.Partition, ix.Keys.Sort} {
			limit := [...]int{op.MaxPartitionKeyBytes, op.MaxSortKeyBytes}[side]
			for _, a := range attributes {
				v := item.Get(a.Name)
				if !v.Exists() {
					continue
				}
				if err := checkKeyValue(a, v, limit); err != nil && v != old.Get(a.Name) {
					err.Index = ix.Name
					return err
				}
			}
		}
	}
	return nil
}
