package run_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dynabolt/dynabolt/internal/dberr"
	"github.com/dynabolt/dynabolt/internal/store/kv"
	"github.com/dynabolt/dynabolt/internal/store/run"
	"github.com/dynabolt/dynabolt/internal/store/seal"
)

const (
	segmentSize = 10 << 10
	spaces      = 4
)

// keyFor returns a key for every other seed.
func keyFor(t testing.TB, seed uint64) *seal.Key {
	if seed%2 == 0 {
		return nil
	}
	wrapper, err := seal.NewWrapper(bytes.Repeat([]byte{1}, seal.KeySize))
	require.NoError(t, err)
	key, err := seal.NewKey(wrapper)
	require.NoError(t, err)
	return key
}

func hashed(space kv.SpaceID) bool { return space%2 == 0 }

// A model is the newest entry for each key, tombstones too.
type model map[run.Key]kv.Entry

func (m model) keys() []run.Key { return slices.SortedFunc(maps.Keys(m), run.Key.Compare) }

// live returns what a walk is to find.
func (m model) live(space kv.SpaceID, span kv.Span) (entries []kv.Entry) {
	for _, key := range m.keys() {
		if key.Space == space && span.Contains(key.Key) && m[key].Value != "" {
			entries = append(entries, m[key])
		}
	}
	if span.Descending {
		slices.Reverse(entries)
	}
	return entries
}

func randomKey(random *rand.Rand) run.Key {
	return run.Key{Space: kv.SpaceID(random.IntN(spaces)), Key: fmt.Sprintf("%c%c..%d", 'a'+random.IntN(3), random.IntN(3), random.IntN(60))}
}

func finish(b *run.Builder, newest kv.Position) *run.Segment {
	s := b.Finish(rand.Uint64(), newest)
	s.Attach(bytes.Clone(s.Bytes()))
	return s
}

// randomStack returns runs of very different lengths, and what they come to.
func randomStack(random *rand.Rand, dataKey *seal.Key, runs int) (stack run.Stack, all model) {
	all = model{}
	for age := range kv.Position(runs) {
		written := model{}
		for range 1 + random.IntN(1<<random.IntN(11)) {
			key := randomKey(random)
			e := kv.Entry{Key: key.Key}
			if random.IntN(5) > 0 {
				e.Value, e.Size = fmt.Sprint(age, strings.Repeat("v", random.IntN(1<<random.IntN(10)))), 1+random.Int32N(500)
			}
			if e.Value != "" && random.IntN(150) == 0 {
				e.Value += strings.Repeat("long", 2100)
			}
			written[key], all[key] = e, e
		}
		var segments []*run.Segment
		b := run.NewBuilder(segmentSize, dataKey)
		for _, key := range written.keys() {
			if b.Full(key.Space, written[key]) {
				segments = append(segments, finish(b, age))
			}
			b.Add(key.Space, written[key], hashed(key.Space))
		}
		stack = slices.Insert(stack, 0, run.New(append(segments, finish(b, age)), run.Key{}))
	}
	return stack, all
}

func walk(w *run.Walker, stack run.Stack, space kv.SpaceID, span kv.Span) (entries []kv.Entry, err error) {
	if w.KnowsEmpty(stack, space, span) {
		return nil, nil
	}
	err = w.Walk(stack, space, span, func(e kv.Entry) bool {
		if e.Value != "" {
			entries = append(entries, e.Clone())
		}
		return true
	})
	return entries, err
}

// requireReads holds random reads to a model. If damage is allowed, they may fail by it.
func requireReads(t *testing.T, random *rand.Rand, stack run.Stack, want model, damage bool) {
	t.Helper()
	check := func(want, got any, err error) {
		if err == nil || !damage {
			require.NoError(t, err)
			require.Equal(t, want, got)
		} else {
			require.ErrorIs(t, err, dberr.ErrCorrupt)
		}
	}
	var w run.Walker
	for i := range 60 {
		key := randomKey(random)
		e, err := stack.Get(key, hashed(key.Space))
		check(want[key].Value, e.Value, err)
		if i%10 == 0 {
			span := kv.Span{Descending: random.IntN(2) == 0}
			if random.IntN(3) > 0 {
				span.Start, span.End = key.Key, randomKey(random).Key
			}
			entries, err := walk(&w, stack, key.Space, span)
			check(want.live(key.Space, span), entries, err)
		}
	}
	// A scan is walks of which each starts where the last ended.
	space, span := randomKey(random).Space, kv.Span{}
	var scanned []kv.Entry
	for _, span.End = range []string{"a", "a\x01", "a\x02", "a\x03", "b", "b\x01..3", "b\x02", "c", "c\x00..5", "c\x02", "d", ""} {
		entries, err := walk(&w, stack, space, span)
		if err != nil {
			check(nil, nil, err)
			return
		}
		scanned, span.Start = append(scanned, entries...), span.End
	}
	check(want.live(space, kv.Span{}), scanned, nil)
}

func TestReadsSeeTheNewestEntry(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		stack, want := randomStack(random, keyFor(t, seed), 1+random.IntN(6))
		requireReads(t, random, stack, want, false)
		for s := range stack.Segments {
			require.NoError(t, s.Verify())
			require.LessOrEqual(t, s.Length(), segmentSize)
		}
	}
}

func TestAWalkerKnowsWhatLiesBeforeTheNextEntry(t *testing.T) {
	stackOf := func(keys ...string) run.Stack {
		b := run.NewBuilder(segmentSize, nil)
		for _, key := range keys {
			b.Add(1, kv.Entry{Key: key, Value: "v"}, false)
		}
		return run.Stack{}.Under([]*run.Segment{finish(b, 1)})
	}
	var w run.Walker
	stack := stackOf("a", "x")
	entries, err := walk(&w, stack, 1, kv.Span{End: "b"})
	require.NoError(t, err)
	require.Len(t, entries, 1)

	between := kv.Span{Start: "b", End: "w"}
	require.True(t, w.KnowsEmpty(stack, 1, between))
	require.False(t, w.KnowsEmpty(stack, 1, kv.Span{Start: "w", End: "y"}))
	require.False(t, w.KnowsEmpty(stack, 1, kv.Span{Start: "a", End: "c"}))
	require.False(t, w.KnowsEmpty(stackOf("m"), 1, between), "what it knows is of one stack")
}

func TestStackIsRightAfterEveryStepOfAMerge(t *testing.T) {
	reused := 0
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 2))
		key := keyFor(t, seed)
		stack, want := randomStack(random, key, 2+random.IntN(4))
		for range 3 { // merges that are given up leave runs with bounds for the next
			if len(stack) == 0 {
				break
			}
			from := random.IntN(len(stack))
			to := from + 1 + random.IntN(len(stack)-from)
			newer, older := stack[:from], stack[to:]
			m := run.Merge{
				Builder: run.NewBuilder(segmentSize, key), Inputs: stack[from:to], Under: older,
				Space: func(id kv.SpaceID) (bool, bool) { return true, hashed(id) },
			}
			var output []*run.Segment
			for !m.Done() && random.IntN(12) > 0 {
				taken, err := m.Step()
				require.NoError(t, err)
				output, reused = append(output, taken...), reused+len(taken)
				if !m.Builder.Empty() {
					output = append(output, finish(m.Builder, 0))
				}
				stack = slices.Concat(newer, run.Stack{run.New(slices.Clone(output), run.Key{})}, m.Rest(), older)
				requireReads(t, random, stack, want, false)
			}
		}
	}
	require.Positive(t, reused)
}

func TestMergeToTheBottomKeepsOnlyWhatIsLive(t *testing.T) {
	stack, want := randomStack(rand.New(rand.NewPCG(3, 3)), nil, 8)
	m := run.Merge{
		Builder: run.NewBuilder(segmentSize, nil), Inputs: stack,
		Space: func(id kv.SpaceID) (bool, bool) { return id != 1, hashed(id) },
	}
	var output []*run.Segment
	for !m.Done() {
		taken, err := m.Step()
		require.NoError(t, err)
		output = append(output, taken...)
		if !m.Builder.Empty() {
			output = append(output, finish(m.Builder, 0))
		}
	}
	maps.DeleteFunc(want, func(key run.Key, e kv.Entry) bool { return key.Space == 1 || e.Value == "" })
	require.EqualValues(t, len(want), run.Stack{run.New(output, run.Key{})}.Tally().Count)
	require.Empty(t, m.Rest())
}

func TestSizesFarBeyondTheLengthsAddUp(t *testing.T) {
	const entries, size = 20, 1 << 30
	var segments []*run.Segment
	b := run.NewBuilder(segmentSize, nil)
	for i := range entries {
		e := kv.Entry{Key: fmt.Sprintf("%02d", i), Value: "v", Size: size}
		if b.Full(1, e) {
			segments = append(segments, finish(b, 1))
		}
		b.Add(1, e, false)
	}
	require.Equal(t, kv.Tally{Count: entries, Size: entries * size}, run.Stack{}.Under(append(segments, finish(b, 1))).Tally())
}

func TestDamageToALongValueMattersOnlyWhileItShows(t *testing.T) {
	stackOn := func(under run.Stack, entries ...kv.Entry) run.Stack {
		b := run.NewBuilder(run.SegmentSize, nil)
		for _, e := range entries {
			b.Add(1, e, false)
		}
		return under.Under([]*run.Segment{finish(b, 1)})
	}
	a, b, c := kv.Entry{Key: "a", Value: "v"}, kv.Entry{Key: "b", Value: strings.Repeat("v", 20_000)}, kv.Entry{Key: "c", Value: "v"}
	stack := stackOn(nil, a, b, c)
	stack[0].Segments[0].Bytes()[10_000]++

	_, err := stack.Get(run.Key{Space: 1, Key: "b"}, false)
	require.ErrorIs(t, err, dberr.ErrCorrupt)
	_, err = walk(new(run.Walker), stack, 1, kv.Span{Descending: true})
	require.ErrorIs(t, err, dberr.ErrCorrupt)

	entries, err := walk(new(run.Walker), stackOn(stack, b), 1, kv.Span{})
	require.NoError(t, err)
	require.Equal(t, []kv.Entry{a, b, c}, entries)
}

// FuzzSegment overwrites a little of one segment. No read may give a wrong answer,
// and an inspection may be wrong only about an entry that it calls doubtful.
func FuzzSegment(f *testing.F) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 300 {
		f.Add(random.Uint64N(20), random.Uint32(), random.Uint32(), []byte{byte(1 + random.IntN(255))})
	}
	f.Fuzz(func(t *testing.T, seed uint64, which, at uint32, noise []byte) {
		random := rand.New(rand.NewPCG(seed, 5))
		stack, want := randomStack(random, keyFor(t, seed), 3)
		segments := slices.Collect(stack.Segments)
		data := segments[int(which)%len(segments)].Bytes()
		if which%2 == 0 { // the directory and the table, which are few of the bytes
			data = data[len(data)-min(len(data), 300):]
		}
		for i, b := range noise {
			data[(int(at)+i)%len(data)] ^= b
		}
		requireReads(t, random, stack, want, true)

		for space := range kv.SpaceID(spaces) {
			sure, harmed := 0, false
			stack.Inspect(run.Key{Space: space}, hashed(space), func(e kv.Entry, doubtful bool) bool {
				if !doubtful {
					require.Equal(t, want[run.Key{Space: space, Key: e.Key}], e)
					sure += min(len(e.Value), 1)
				}
				harmed = harmed || doubtful
				return true
			}, func(string, error) { harmed = true })
			require.True(t, harmed || sure == len(want.live(space, kv.Span{})))
		}
	})
}
