package modeltest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/dynabolt/dynabolt"
)

// Awkward values: prefixes of one another, the bytes that an encoding would use
// as separators and escapes, and numbers that differ in their last digit.
var texts = map[dynabolt.Kind][]string{
	dynabolt.KindString: {
		"a", "a\x00", "a\x00b", "a\x01", "a\x01\x01", "a\x02", "ab", "a.b", "b", "\x00", "\x01",
		"é", "\uffff", "\U00010000", "\U0010ffff", strings.Repeat("a", 200),
	},
	dynabolt.KindBinary: {
		"\x00", "\x00\x00", "\x00\x01", "\x00\xff", "\x01", "\x01\x00", "\x01\x01", "\x01\x02", "\x02",
		"\x7f", "\x80", "\xfe", "\xfe\xff", "\xff", "\xff\x00", "\xff\xff",
	},
	dynabolt.KindNumber: {
		"0", "1", "-1", "2", "10", "100", "101", "-10", "-100", "-101", "0.01", "1.01", "1.0001", "-1.01", "-1.0001",
		"9007199254740993", "9007199254740992", "1e-130", "-1e-130", "9.9e125", "-9.9e125",
		strings.Repeat("9", 38), strings.Repeat("9", 37) + "8", "-" + strings.Repeat("9", 38),
	},
}

var (
	kinds = []dynabolt.Kind{dynabolt.KindString, dynabolt.KindNumber, dynabolt.KindBinary}

	// indexable are the attributes, beside the table's key, in indexes' keys.
	indexable = []dynabolt.KeyAttribute{
		dynabolt.StringKey("s"), dynabolt.NumberKey("n"), dynabolt.BinaryKey("b"), dynabolt.NumberKey("count"),
	}
	// fields are all the attributes beside the table's key.
	fields = []string{"s", "n", "b", "count", "note", "ttl"}
)

func pick[T any](t *rapid.T, label string, from ...T) T {
	return from[rapid.IntRange(0, len(from)-1).Draw(t, label)]
}

// sometimes is true about once in n, and shrinks to false.
func sometimes(t *rapid.T, label string, n int) bool {
	return rapid.Custom(func(t *rapid.T) bool {
		for odds := 1; odds < n; odds *= 2 { // rapid's integers favour their bounds
			if !rapid.Bool().Draw(t, "") {
				return false
			}
		}
		return true
	}).Draw(t, label)
}

func some[T any](t *rapid.T, label string, least, most int, from []T) []T {
	shuffled := rapid.Permutation(from).Draw(t, label)
	return shuffled[:rapid.IntRange(least, min(most, len(from))).Draw(t, "how many")]
}

// drawValues shuffles, because a generator that can give up would end a step halfway.
func drawValues(t *rapid.T, kind dynabolt.Kind, least, most int) (values []value) {
	for _, text := range some(t, "values", least, most, texts[kind]) {
		values = append(values, value{kind, text})
	}
	return values
}

func (m *machine) drawTable(t *rapid.T, name string) *table {
	partition := dynabolt.KeyAttribute{Name: "pk", Kind: pick(t, "partition kind", kinds...)}
	tb := &table{name: name, clock: &m.clock, items: map[key]item{}, primary: index{Partition: []dynabolt.KeyAttribute{partition}}}
	now := m.clock.Now().Unix()
	tb.pools = map[string][]value{
		"s":     drawValues(t, dynabolt.KindString, 2, 4),
		"n":     drawValues(t, dynabolt.KindNumber, 2, 4),
		"b":     drawValues(t, dynabolt.KindBinary, 2, 4),
		"count": {integer(0), integer(1), integer(-1)},
		"note":  {{dynabolt.KindString, ""}, {dynabolt.KindString, "a"}, {dynabolt.KindString, strings.Repeat("ab", 400)}, {dynabolt.KindString, strings.Repeat("large", 3400)}},
		"ttl": {
			integer(now + 1e6), integer(now + 1), integer(now + 4), {dynabolt.KindNumber, fmt.Sprint(now+8, ".5")},
			integer(now + 15), integer(now), integer(0), integer(-1), {dynabolt.KindBinary, "1"},
		},
	}
	if sometimes(t, "no sort key", 4) {
		tb.pools["pk"] = drawValues(t, partition.Kind, 6, 16)
	} else {
		sort := dynabolt.KeyAttribute{Name: "sk", Kind: pick(t, "sort kind", kinds...)}
		tb.primary.Sort = []dynabolt.KeyAttribute{sort}
		tb.pools["pk"], tb.pools["sk"] = drawValues(t, partition.Kind, 1, 3), drawValues(t, sort.Kind, 4, 12)
		for i, a := range some(t, "local sort keys", 0, 2, indexable) {
			tb.indexes = append(tb.indexes, index{
				Name: fmt.Sprint("local", i), Local: true, Projection: drawProjection(t),
				Partition: tb.primary.Partition, Sort: []dynabolt.KeyAttribute{a},
			})
		}
	}
	for _, name := range some(t, "global indexes", 0, 2, globalNames) {
		tb.indexes = append(tb.indexes, tb.drawGlobalIndex(t, name))
	}
	tb.expiry = pick(t, "expiry", "", "ttl")
	return tb
}

var globalNames = []string{"global0", "global1", "global2"}

func (tb *table) drawGlobalIndex(t *rapid.T, name string) index {
	keys := some(t, "index key", 1, 5, slices.Concat(indexable, tb.primary.keys()))
	cut := rapid.IntRange(1, min(len(keys), 4)).Draw(t, "partition attributes")
	ix := index{Name: name, Partition: keys[:cut], Projection: drawProjection(t)}
	ix.Sort = append(ix.Sort, keys[cut:]...)
	return ix
}

func drawProjection(t *rapid.T) dynabolt.Projection {
	switch pick(t, "projection", "all", "keys", "include") {
	case "keys":
		return dynabolt.KeysOnly()
	case "include":
		return dynabolt.Include(some(t, "included", 1, 2, fields)...)
	default:
		return dynabolt.Projection{}
	}
}

func (tb *table) drawValue(t *rapid.T, name string) value { return pick(t, name, tb.pools[name]...) }

// drawField may return a value that no index on the attribute accepts.
func (tb *table) drawField(t *rapid.T, name string) value {
	if name != "count" && name != "ttl" && sometimes(t, "unfit", 64) {
		return pick(t, name, value{dynabolt.KindString, ""}, value{dynabolt.KindBinary, ""}, value{dynabolt.KindString, "a"}, integer(1))
	}
	return tb.drawValue(t, name)
}

func (tb *table) drawKey(t *rapid.T) key {
	k := key{partition: tb.drawValue(t, "pk")}
	if tb.primary.Sort != nil {
		k.sort = tb.drawValue(t, "sk")
	}
	return k
}

func (tb *table) drawKeys(t *rapid.T, most int) []key {
	return rapid.SliceOfN(rapid.Custom(tb.drawKey), 0, most).Draw(t, "keys")
}

func (tb *table) drawItem(t *rapid.T) item {
	it := tb.drawKey(t).item()
	for _, name := range fields {
		if !sometimes(t, "sparse", 4) {
			it[name] = tb.drawField(t, name)
		}
	}
	return it
}

func (w world) pickTable(t *rapid.T) *table {
	return w[pick(t, "table", slices.Sorted(maps.Keys(w))...)]
}

// A condition is an expression together with what it means.
type condition struct {
	text  string
	args  []any
	names []string
	holds func(item) bool
}

// comparisons say which results of [value.compare] each operator accepts.
var comparisons = map[string][]int{"=": {0}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}

func compares(a value, operator string, b value) bool {
	return a.kind == b.kind && slices.Contains(comparisons[operator], a.compare(b))
}

func (tb *table) drawCondition(t *rapid.T) condition {
	name := pick(t, "attribute", slices.Sorted(maps.Keys(tb.pools))...)
	v, names := tb.drawValue(t, name), []string{name}
	switch form := pick(t, "condition", "exists", "=", "<>", "<", "<=", ">", ">=", "absent", "NOT", "AND", "OR"); form {
	case "exists":
		return condition{"attribute_exists($)", []any{name}, names, func(it item) bool { return it.has(name) }}
	case "absent":
		return condition{"attribute_not_exists($)", []any{name}, names, func(it item) bool { return !it.has(name) }}
	case "<>":
		return condition{name + " <> ?", []any{v.arg()}, names, func(it item) bool { return it[name] != v }}
	case "NOT":
		c := tb.drawCondition(t)
		return condition{"NOT (" + c.text + ")", c.args, c.names, func(it item) bool { return !c.holds(it) }}
	case "AND", "OR":
		a, b := tb.drawCondition(t), tb.drawCondition(t)
		return condition{
			fmt.Sprintf("(%s) %s (%s)", a.text, form, b.text), slices.Concat(a.args, b.args), slices.Concat(a.names, b.names),
			func(it item) bool { return a.holds(it) && b.holds(it) || form == "OR" && (a.holds(it) || b.holds(it)) },
		}
	default:
		return condition{name + " " + form + " ?", []any{v.arg()}, names, func(it item) bool { return compares(it[name], form, v) }}
	}
}
