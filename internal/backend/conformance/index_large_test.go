package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dynabolt/dynabolt"
	"github.com/dynabolt/dynabolt/internal/core"
	"github.com/dynabolt/dynabolt/internal/testing/dbtest"
)

// An essay is usually so large that an index in a file only refers to it.
type essay struct {
	Author  string `dynabolt:"partition"`
	ID      int    `dynabolt:"sort"`
	Topic   string `dynabolt:"by-topic:partition"`
	Rank    int    `dynabolt:"by-topic:sort,by-rank:local"`
	Draft   int
	Text    string
	Expires int64 `dynamodbav:",omitempty" dynabolt:"ttl"`
}

func (e essay) key() dynabolt.Key { return dynabolt.KeyOf(e.Author, e.ID) }

var longText = strings.Repeat("x", 60_000)

// essaysOf returns a table of n essays on "go" in order of rank, of which every third is short.
func essaysOf(t *testing.T, db *dynabolt.DB, n int) (*dynabolt.Table[essay], []essay) {
	t.Helper()
	table, essays := viewOf[essay](t, db, "essays"), make([]essay, n)
	for i := range essays {
		essays[i] = essay{Author: fmt.Sprint("a\x00\x01", i%4), ID: i, Topic: "go", Rank: i, Text: longText}
		if i%3 == 2 {
			essays[i].Text = "short"
		}
	}
	require.NoError(t, table.PutMany(t.Context(), essays))
	return table, essays
}

// outline stands for essays in a comparison, whose failure would print them.
func outline(essays ...essay) (lines []string) {
	for _, e := range essays {
		e.Text = fmt.Sprint(len(e.Text))
		lines = append(lines, fmt.Sprintf("%#v", e))
	}
	return lines
}

func outlineIn(ctx context.Context, t *testing.T, q dynabolt.Query[essay]) []string {
	t.Helper()
	var essays []essay
	for e, err := range q.All(ctx) {
		require.NoError(t, err)
		essays = append(essays, e)
	}
	return outline(essays...)
}

func TestIndexesOfLargeItems(t *testing.T) {
	dbtest.EachWithClock(t, func(t *testing.T, db *dynabolt.DB, clock *dbtest.Clock) {
		ctx := t.Context()
		table, essays := essaysOf(t, db, 30)
		essays[0].Text, essays[2].Text = "shrunk", longText
		essays[1].Draft++ // which changes neither its size nor its place
		essays[3].Topic = "rust"
		essays[4].Expires = clock.Now().Unix() + 1
		require.NoError(t, table.PutMany(ctx, essays[:5]))
		require.NoError(t, table.Delete(ctx, essays[6].key()))
		clock.Advance(time.Minute)
		want := slices.Concat(essays[:3], essays[5:6], essays[7:])

		onGo := table.Index("by-topic").Query("go")
		assert.Equal(t, outline(want...), outlineIn(ctx, t, onGo), "which is two pages")
		assert.Equal(t, outline(essays[3]), outlineIn(ctx, t, table.Index("by-topic").Query("rust")))
		assert.Equal(t, outline(essays[28], essays[27]), outlineIn(ctx, t, onGo.AtMost(28).Descending().Limit(2)))
		assert.Equal(t, outline(essays[1]), outlineIn(ctx, t, onGo.Filter("Draft = ?", 1)))
		assert.Equal(t, outline(essay{Draft: 1}), outlineIn(ctx, t, onGo.Equal(1).Select("Draft")))
		assert.Equal(t, outline(essays[7]), outlineIn(ctx, t, onGo.StartAfter(mustPage(t, onGo.AtLeast(5).Limit(1)).LastEvaluatedKey).Limit(1)))
		assert.Equal(t, outline(essays[1], essays[5], essays[9]), outlineIn(ctx, t, table.Index("by-rank").Query(essays[1].Author).LessThan(10)))

		count, err := onGo.Count(ctx)
		require.NoError(t, err)
		assert.Equal(t, len(want), count)

		require.NoError(t, db.CreateIndex(ctx, "essays", globalOn("later", "Topic", "ID")))
		assert.Equal(t, outline(want...), outlineIn(ctx, t, viewOf[essay](t, db, "essays").Index("later").Query("go")))
	})
}

func TestALargeItemCountsWholeInAnIndex(t *testing.T) {
	dbtest.EachEngine(t, func(t *testing.T, db *dynabolt.DB) {
		table := schemaless(t, db, keyedByPK, dynabolt.WithIndex(globalOn("all", "g")))
		seed(t, table, paddedTo(t, 40<<10, `{"pk":"a","g":"x","n":1}`))
		ctx, meter := dynabolt.WithMeter(t.Context())
		require.NoError(t, errOf(table.Update(ctx, dynabolt.KeyOf("a"), dynabolt.Add("n", 1))))
		require.NoError(t, errOf(table.Index("all").Query("x").Count(ctx)))
		assert.Equal(t, dynabolt.Capacity{Write: 80, Read: 5}, meter.Total())
		assert.EqualValues(t, 40<<10, mustDescribe(t, db, "items").Indexes[0].Bytes)
		require.NoError(t, errOf(db.Check(ctx)))
	})
}

func TestATransactionSeesItsOwnMomentOfLargeItems(t *testing.T) {
	dbtest.EachEngine(t, func(t *testing.T, db *dynabolt.DB) {
		table, essays := essaysOf(t, db, 5)
		outside, runs, onGo := t.Context(), 0, table.Index("by-topic").Query("go")
		require.NoError(t, db.Transact(outside, func(ctx context.Context) error {
			runs++
			want := slices.Clone(essays)
			assert.Equal(t, outline(want...), outlineIn(ctx, t, onGo))
			if runs == 1 {
				essays[0].Draft = 1
				require.NoError(t, table.Put(outside, essays[0]))
				require.NoError(t, (*core.DB)(db).Store().Checkpoint())
			}
			want[1].Draft = 2
			require.NoError(t, table.Put(ctx, want[1]))
			require.Error(t, db.Transact(ctx, func(ctx context.Context) error {
				return errors.Join(table.Delete(ctx, want[3].key()), assert.AnError)
			}))
			assert.Equal(t, outline(want...), outlineIn(ctx, t, onGo))
			return nil
		}))
		assert.Equal(t, 2, runs, "it had read the changed item through the index")
	})
}

func TestATransactionReadsLargeItemsThroughAnIndexNewerThanItself(t *testing.T) {
	dbtest.EachEngine(t, func(t *testing.T, db *dynabolt.DB) {
		table, essays := essaysOf(t, db, 2)
		essays = append(essays, essay{Author: "new", Topic: "go", Draft: 2, Text: longText})
		essays[0].Draft, essays[1].Draft = 3, 1
		outside := t.Context()
		change := sync.OnceValue(func() error {
			return errors.Join(table.PutMany(outside, essays), db.CreateIndex(outside, "essays", globalOn("late", "Topic", "Draft")))
		})
		require.NoError(t, db.Transact(outside, func(ctx context.Context) error {
			require.NoError(t, errOf(table.Get(ctx, essays[0].key())))
			require.NoError(t, change())
			assert.Equal(t, outline(essays[1], essays[2], essays[0]), outlineIn(ctx, t, table.Index("late").Query("go").Limit(5)))
			return nil
		}))
	})
}

func TestAnIndexOfLargeItemsLags(t *testing.T) {
	dbtest.EachEngineWithClock(t, func(t *testing.T, db *dynabolt.DB, clock *dbtest.Clock) {
		ctx := t.Context()
		table, essays := essaysOf(t, db, 2)
		require.NoError(t, (*core.DB)(db).Backend().SetLag(time.Second))
		changed := essays[0]
		changed.Draft++
		require.NoError(t, errors.Join(table.Put(ctx, changed), table.Delete(ctx, essays[1].key())))
		assert.Equal(t, outline(essays...), outlineIn(ctx, t, table.Index("by-topic").Scan()))
		clock.Advance(time.Second)
		assert.Equal(t, outline(changed), outlineIn(ctx, t, table.Index("by-topic").Scan()))
	})
}

func TestAPageOfLargeItemsIsOfOneMoment(t *testing.T) {
	dbtest.EachEngine(t, func(t *testing.T, db *dynabolt.DB) {
		table, essays := essaysOf(t, db, 2)
		var done atomic.Bool
		var writer sync.WaitGroup
		writer.Go(func() {
			defer done.Store(true)
			for draft := range 60 {
				assert.NoError(t, db.Transact(t.Context(), func(ctx context.Context) error {
					a, b := essays[0], essays[1]
					a.Draft, b.Draft, b.Topic = draft, draft, []string{"go", "rust"}[draft%3/2]
					return errors.Join(table.Put(ctx, a), table.Put(ctx, b))
				}))
			}
		})
		defer writer.Wait()
		for !done.Load() {
			for page := mustPage(t, table.Index("by-topic").Query("go")).Items; len(page) > 0; page = page[1:] {
				require.Equal(t, "go", page[0].Topic)
				require.Equal(t, page[len(page)-1].Draft, page[0].Draft)
			}
		}
	})
}
