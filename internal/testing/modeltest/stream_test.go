package modeltest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/dynabolt/dynabolt"
	"github.com/dynabolt/dynabolt/internal/testing/dbtest"
)

// A change is a [dynabolt.Change] in a form that == compares.
type change struct {
	Time          int64
	Kind          dynabolt.ChangeKind
	Expired       bool
	Key, Old, New dynabolt.Item
}

// stream is the model of a table's stream.
type stream struct {
	view      dynabolt.StreamView
	retention time.Duration

	pending   []change // made since the stream was last read
	unordered bool     // pending is in order only for each item

	kept     []change          // read, and not trimmed
	position dynabolt.Position // of the last change read

	// base is the table by key before the kept changes. It is nil once a view
	// has left out new items.
	base map[dynabolt.Item]dynabolt.Item
}

// shuffle notes that the pending changes come in no stated order.
func (s *stream) shuffle() {
	if s != nil {
		s.unordered = true
	}
}

func (s *stream) shows(view dynabolt.StreamView) bool {
	return s.view == view || s.view == dynabolt.StreamNewAndOld
}

func (tb *table) record(k key, before, after item, expired bool) {
	c := change{Time: tb.clock.Now().Unix(), Kind: dynabolt.Modified, Expired: expired, Key: k.item().encoded()}
	if before == nil {
		c.Kind = dynabolt.Inserted
	} else if after == nil {
		c.Kind = dynabolt.Removed
	}
	if tb.stream.shows(dynabolt.StreamOld) {
		c.Old = before.encoded()
	}
	if tb.stream.shows(dynabolt.StreamNew) {
		c.New = after.encoded()
	}
	tb.stream.pending = append(tb.stream.pending, c)
}

func (tb *table) byKey() map[dynabolt.Item]dynabolt.Item {
	all := map[dynabolt.Item]dynabolt.Item{}
	for k, it := range tb.items {
		all[k.item().encoded()] = it.encoded()
	}
	return all
}

// drawStream starts or changes the model's stream, and returns the options
// that do the same.
func (tb *table) drawStream(t *rapid.T) []dynabolt.TableOption {
	if tb.stream == nil {
		tb.stream = &stream{base: tb.byKey()}
	}
	s := tb.stream
	s.view |= pick(t, "view", dynabolt.StreamNewAndOld, dynabolt.StreamNew, dynabolt.StreamOld, dynabolt.StreamKeys, dynabolt.StreamNewAndOld)
	declared := drawRetention(t)
	s.retention = max(s.retention, declared)
	if !s.shows(dynabolt.StreamNew) {
		s.base = nil
	}
	return []dynabolt.TableOption{dynabolt.WithStream(s.view), dynabolt.WithStreamRetention(declared)}
}

func drawRetention(t *rapid.T) time.Duration { return pick(t, "retention", time.Hour, 5*time.Second) }

func (m *machine) setStream(t *rapid.T) {
	tb := m.world.pickTable(t)
	if tb.stream != nil && sometimes(t, "delete", 2) {
		require.NoError(t, m.db.DeleteStream(t.Context(), tb.name))
		tb.stream = nil
		return
	}
	_, err := dynabolt.OpenTable[dynabolt.Item](t.Context(), m.db, tb.name, tb.drawStream(t)...)
	require.NoError(t, err)
	if sometimes(t, "set retention", 2) {
		tb.stream.retention = drawRetention(t)
		require.NoError(t, m.db.SetStreamRetention(t.Context(), tb.name, tb.stream.retention))
	}
}

// drain returns the changes after a position, and the position of the last.
// A bubble's time passes only once the reader waits for more.
func (tb *table) drain(t *rapid.T, after dynabolt.Position) (all []change, last dynabolt.Position, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Nanosecond)
	defer cancel()
	image := func(it *dynabolt.Item) dynabolt.Item { return *cmp.Or(it, new(dynabolt.Item)) }
	last = after
	for c, err := range tb.view.Changes(ctx, after) {
		if err != nil {
			return all, last, tolerate(err, context.DeadlineExceeded)
		}
		if last != dynabolt.Oldest {
			require.Equal(t, dbtest.Past(last, 1), c.Position)
		}
		all, last = append(all, change{c.Time.Unix(), c.Kind, c.Expired, c.Key.Item(), image(c.Old), image(c.New)}), c.Position
	}
	t.Fatal("the changes ended with no error")
	return nil, last, nil
}

func requireChanges(t *rapid.T, want, got []change) {
	if !slices.Equal(want, got) {
		t.Fatalf("the changes differ\nwant %+v\n got %+v", want, got)
	}
}

// follow checks that the stream has one new record for each real change.
func (tb *table) follow(t *rapid.T) {
	s := tb.stream
	if s == nil {
		_, _, err := tb.drain(t, dynabolt.Oldest)
		require.ErrorIs(t, err, dynabolt.ErrNoStream)
		return
	}
	got, last, err := tb.drain(t, s.position)
	require.NoError(t, err)
	s.kept, s.position = append(s.kept, got...), last
	if s.unordered {
		byKey := func(a, b change) int { return strings.Compare(a.Key.String(), b.Key.String()) }
		slices.SortStableFunc(s.pending, byKey)
		slices.SortStableFunc(got, byKey)
	}
	requireChanges(t, s.pending, got)
	s.pending, s.unordered = nil, false
}

func applyChanges(items map[dynabolt.Item]dynabolt.Item, changes []change) {
	for _, c := range changes {
		items[c.Key] = c.New
		if c.Kind == dynabolt.Removed {
			delete(items, c.Key)
		}
	}
}

// replay reads each stream again from its start, and rebuilds its table.
func (m *machine) replay(t *rapid.T) {
	for _, name := range slices.Sorted(maps.Keys(m.world)) {
		tb := m.world[name]
		if tb.stream == nil {
			continue
		}
		got, _, err := tb.drain(t, dynabolt.Oldest)
		require.NoError(t, err)
		requireChanges(t, tb.stream.kept, got)
		if rebuilt := maps.Clone(tb.stream.base); rebuilt != nil {
			applyChanges(rebuilt, got)
			require.Equal(t, tb.byKey(), rebuilt)
		}
	}
}

func (m *machine) tick(t *rapid.T) {
	m.clock.Advance(time.Duration(rapid.IntRange(1, 5).Draw(t, "seconds")) * time.Second)
}

func (m *machine) setExpiry(t *rapid.T) {
	tb := m.world.pickTable(t)
	tb.expiry = pick(t, "expiry", "ttl", "", "count")
	require.NoError(t, m.db.SetExpiry(t.Context(), tb.name, tb.expiry))
}

func (m *machine) sweep(t *rapid.T) {
	require.NoError(t, m.db.Sweep(t.Context()))
	for _, name := range slices.Sorted(maps.Keys(m.world)) {
		tb := m.world[name]
		for k, it := range tb.items {
			if tb.expired(it) {
				tb.set(k, nil)
			}
		}
		if tb.stream != nil {
			tb.stream.shuffle()
			tb.trim(t)
		}
	}
}

// trim drops the changes that are past their retention, and checks that a reader
// who has yet to get one of them is told.
func (tb *table) trim(t *rapid.T) {
	s, n := tb.stream, 0
	for n < len(s.kept) && s.kept[n].Time <= tb.clock.Now().Add(-s.retention).Unix() {
		n++
	}
	if s.base != nil {
		applyChanges(s.base, s.kept[:n])
	}
	s.kept = s.kept[n:]
	if n > 0 {
		_, _, err := tb.drain(t, dbtest.Past(s.position, -len(s.kept)-1))
		require.ErrorIs(t, err, dynabolt.ErrTrimmed)
	}
}
