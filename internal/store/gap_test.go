package store

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/dynabolt/dynabolt/internal/store/memtable"
)

func numbered(i int) string { return fmt.Sprintf("k%04d", i) }

// keysIn returns the first keys of a span, and the position that they rest on.
func keysIn(t require.TestingT, space *Space, span Span, top *memtable.Buffer, limit int) (keys []string, seen Position) {
	var r Reader
	p := space.Partition(numbered(0))
	p.mu.RLock()
	defer p.mu.RUnlock()
	require.NoError(t, r.Walk(p, span, top, func(e Entry) bool {
		keys = append(keys, r.Keep(e.Key))
		return len(keys) < limit
	}))
	return keys, r.Seen
}

func TestWalksLeapOverAQueuesHead(t *testing.T) {
	const items = 2000
	for _, descending := range []bool{false, true} {
		s := openUnsynced(t)
		space, span := s.Space(1, true), Span{Start: "k", End: "l", Descending: descending}
		var order []string
		for i := range items {
			setEntry(t, space, numbered(i), "v")
			order = append(order, numbered(i))
		}
		require.NoError(t, s.Checkpoint())
		if descending {
			slices.Reverse(order)
		}
		for i, head := range order[:items-1] {
			setEntry(t, space, head, "")
			keys, seen := keysIn(t, space, span, nil, 1)
			require.Equal(t, order[i+1:i+2], keys)
			require.Equal(t, s.disk.log.End(), seen, "the answer rests on the last delete")
		}

		// Values put in behind the gaps' back show which absences a walk still reads.
		buffer := space.Partition("k").active
		for _, key := range order[32 : items-32] {
			buffer.Get(key).Value = "read"
		}
		keys, _ := keysIn(t, space, span, nil, 1)
		require.Equal(t, order[items-1:], keys)
	}
}

func TestGapsHideNoEntry(t *testing.T) {
	const keys = 150
	s, id := openUnsynced(t), SpaceID(0)
	rapid.Check(t, func(rt *rapid.T) {
		id++
		space, model := s.Space(id, true), map[string]bool{}
		number := rapid.IntRange(0, keys)
		set := func(value string, most int) func(*rapid.T) {
			return func(rt *rapid.T) {
				first := number.Draw(rt, "first")
				for i := range most - rapid.IntRange(0, most-1).Draw(rt, "fewer") {
					key := numbered((first + i) % keys)
					setEntry(t, space, key, value)
					model[key] = value != ""
				}
			}
		}
		var finish func() // the checkpoint in progress
		checkpoint := func(*rapid.T) {
			if finish != nil {
				finish()
				finish = nil
				return
			}
			spaces, change, err := s.disk.freeze(s.disk.file.Load().Mark())
			require.NoError(t, err)
			finish = func() { require.NoError(t, s.disk.flush(spaces, change, (*flusher).writeFrozen)) }
		}
		set("v", keys)(rt)
		rt.Repeat(map[string]func(*rapid.T){
			"put": set("v", 2), "fill": set("v", 40), "delete": set("", 60), "checkpoint": checkpoint,
			"": func(rt *rapid.T) {
				a, b := number.Draw(rt, "start"), keys-number.Draw(rt, "end")
				span := Span{Start: numbered(min(a, b)), End: numbered(max(a, b) + 1), Descending: rapid.Bool().Draw(rt, "descending")}
				top, view := memtable.New(false), maps.Clone(model)
				if key := numbered(number.Draw(rt, "on top")); rapid.Bool().Draw(rt, "has top") {
					view[key] = !view[key]
					top.Put(memtable.Version{Entry: Entry{Key: key, Value: map[bool]string{true: "v"}[view[key]]}}, nil)
				}
				want := slices.DeleteFunc(slices.SortedFunc(maps.Keys(view), span.Order), func(key string) bool { return !view[key] || !span.Contains(key) })
				limit := rapid.SampledFrom([]int{1, 5, keys}).Draw(rt, "limit")
				for range 2 { // the second walk has the first's gaps
					got, _ := keysIn(rt, space, span, top, limit)
					require.Equal(rt, fmt.Sprint(want[:min(limit, len(want))]), fmt.Sprint(got))
				}
			},
		})
		if finish != nil {
			finish()
		}
	})
}
