package dynabolt_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dynabolt/dynabolt"
)

// purchase is the struct that most tests store.
type purchase struct {
	Customer string         `dynamodbav:"pk"     dynabolt:"partition"`
	ID       string         `dynamodbav:"sk"     dynabolt:"sort"`
	Status   string         `dynamodbav:"status" dynabolt:"by-status:partition"`
	Placed   time.Time      `dynamodbav:"placed" dynabolt:"by-status:sort,by-date:local"`
	Total    int64          `dynamodbav:"total"`
	Lines    []string       `dynamodbav:"lines"`
	Prices   map[string]int `dynamodbav:"prices"`
}

func (p purchase) key() dynabolt.Key { return dynabolt.KeyOf(p.Customer, p.ID) }

func march(day int) time.Time { return time.Date(2024, time.March, day, 12, 0, 0, 0, time.UTC) }

// samplePurchase returns ada's purchase o-N, placed on March N, with a total of 10 N.
func samplePurchase(n int) purchase {
	return purchase{Customer: "ada", ID: fmt.Sprint("o-", n), Status: "open", Placed: march(n), Total: int64(10 * n)}
}

// purchasesOf returns a table that holds the first n sample purchases.
func purchasesOf(t *testing.T, db *dynabolt.DB, n int, options ...dynabolt.TableOption) *dynabolt.Table[purchase] {
	t.Helper()
	table := viewOf[purchase](t, db, "purchases", options...)
	for i := range n {
		require.NoError(t, table.Put(t.Context(), samplePurchase(i+1)))
	}
	return table
}

func viewOf[T any](t *testing.T, db *dynabolt.DB, name string, options ...dynabolt.TableOption) *dynabolt.Table[T] {
	t.Helper()
	table, err := dynabolt.OpenTable[T](t.Context(), db, name, options...)
	require.NoError(t, err)
	return table
}

type (
	itemTable = dynabolt.Table[dynabolt.Item]
	itemQuery = dynabolt.Query[dynabolt.Item]
	attrs     = map[string]any
)

// The keys of most schemaless tables.
var (
	keyedByPK       = dynabolt.WithKey(dynabolt.StringKey("pk"))
	keyedByPKNumber = dynabolt.WithKey(dynabolt.StringKey("pk"), dynabolt.NumberKey("sk"))
	keyedByPKString = dynabolt.WithKey(dynabolt.StringKey("pk"), dynabolt.StringKey("sk"))
)

// schemaless returns the table "items".
func schemaless(t *testing.T, db *dynabolt.DB, options ...dynabolt.TableOption) *itemTable {
	t.Helper()
	return viewOf[dynabolt.Item](t, db, "items", options...)
}

// globalOn defines a global index on a string attribute, with numbers to sort by.
func globalOn(name, partition string, sort ...string) dynabolt.IndexSpec {
	spec := dynabolt.IndexSpec{Name: name, Partition: []dynabolt.KeyAttribute{dynabolt.StringKey(partition)}}
	for _, attribute := range sort {
		spec.Sort = append(spec.Sort, dynabolt.NumberKey(attribute))
	}
	return spec
}

// localOn defines a local index on a number attribute.
func localOn(name, sort string) dynabolt.IndexSpec {
	return dynabolt.IndexSpec{Name: name, Local: true, Sort: []dynabolt.KeyAttribute{dynabolt.NumberKey(sort)}}
}

func projecting(spec dynabolt.IndexSpec, projection dynabolt.Projection) dynabolt.TableOption {
	spec.Projection = projection
	return dynabolt.WithIndex(spec)
}

// toItem makes an item of a string of JSON, or else of a Go value.
func toItem(t *testing.T, v any) (item dynabolt.Item) {
	t.Helper()
	var err error
	if text, ok := v.(string); ok {
		err = item.UnmarshalJSON([]byte(text))
	} else {
		item, err = dynabolt.ItemOf(v)
	}
	require.NoError(t, err)
	return item
}

func toValue(t *testing.T, v any) dynabolt.Value {
	t.Helper()
	value, err := dynabolt.ValueOf(v)
	require.NoError(t, err)
	return value
}

// paddedTo returns an item with the attribute "fill" added, so that it has a size.
func paddedTo(t *testing.T, size int, v any) dynabolt.Item {
	t.Helper()
	item := toItem(t, v)
	item = item.With("fill", toValue(t, strings.Repeat("x", size-item.Size()-len("fill"))))
	require.Equal(t, size, item.Size())
	return item
}

// seed stores items, given as toItem takes them.
func seed(t *testing.T, table *itemTable, values ...any) {
	t.Helper()
	items := make([]dynabolt.Item, len(values))
	for i, v := range values {
		items[i] = toItem(t, v)
	}
	require.NoError(t, table.PutMany(t.Context(), items))
}

func mustGet[T any](t *testing.T, table *dynabolt.Table[T], key dynabolt.Key, options ...dynabolt.GetOption) T {
	t.Helper()
	item, err := table.Get(t.Context(), key, options...)
	require.NoError(t, err)
	return item
}

func mustAll[T any](t *testing.T, q dynabolt.Query[T]) (items []T) {
	t.Helper()
	for item, err := range q.All(t.Context()) {
		require.NoError(t, err)
		items = append(items, item)
	}
	return items
}

func mustPage[T any](t *testing.T, q dynabolt.Query[T]) dynabolt.Page[T] {
	t.Helper()
	page, err := q.Page(t.Context())
	require.NoError(t, err)
	return page
}

func mustDescribe(t *testing.T, db *dynabolt.DB, table string) dynabolt.TableInfo {
	t.Helper()
	info, err := db.DescribeTable(t.Context(), table)
	require.NoError(t, err)
	return info
}

// column returns one attribute of each item, with spaces between.
func column(items []dynabolt.Item, name string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.Get(name).Text()
	}
	return strings.Join(texts, " ")
}

// purchaseIDs returns the ID of each purchase, with spaces between.
func purchaseIDs(purchases []purchase) string {
	ids := make([]string, len(purchases))
	for i, p := range purchases {
		ids[i] = p.ID
	}
	return strings.Join(ids, " ")
}

// errOf drops the result of a call.
func errOf[T any](_ T, err error) error { return err }

// refused requires an *Error of a kind, whose message has each of the phrases.
func refused(t *testing.T, err, kind error, phrases ...string) dynabolt.Error {
	t.Helper()
	require.ErrorIs(t, err, kind)
	var e *dynabolt.Error
	require.ErrorAs(t, err, &e)
	for _, phrase := range phrases {
		assert.Contains(t, err.Error(), phrase)
	}
	return *e
}
