package dynabolt_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/dynabolt/dynabolt"
)

// Purchase is the item of most examples.
type Purchase struct {
	Customer string `dynamodbav:"customer" dynabolt:"partition"`
	ID       string `dynamodbav:"id"       dynabolt:"sort"`
	Status   string `dynamodbav:"status"   dynabolt:"by-status:partition"`
	Total    int    `dynamodbav:"total"    dynabolt:"by-status:sort"`
}

// samplePurchases returns a database in memory with a table of four purchases.
func samplePurchases(ctx context.Context) (*dynabolt.DB, *dynabolt.Table[Purchase]) {
	db := dynabolt.OpenMemory()
	purchases, err := dynabolt.OpenTable[Purchase](ctx, db, "purchases")
	if err != nil {
		log.Fatal(err)
	}
	err = purchases.PutMany(ctx, []Purchase{
		{"ada", "2025-07", "paid", 30},
		{"ada", "2026-01", "paid", 80},
		{"ada", "2026-02", "open", 55},
		{"alan", "2026-01", "open", 20},
	})
	if err != nil {
		log.Fatal(err)
	}
	return db, purchases
}

func Example() {
	type Song struct {
		Artist string `dynabolt:"partition"`
		Title  string `dynabolt:"sort"`
		Plays  int
	}
	ctx := context.Background()
	db := dynabolt.OpenMemory()
	defer db.Close()

	songs, err := dynabolt.OpenTable[Song](ctx, db, "songs")
	if err != nil {
		log.Panic(err)
	}
	if err := songs.Put(ctx, Song{"Nina Simone", "Sinnerman", 51}); err != nil {
		log.Panic(err)
	}
	for song, err := range songs.Query("Nina Simone").Filter("Plays > ?", 50).All(ctx) {
		fmt.Println(song.Title, err)
	}
	// Output: Sinnerman <nil>
}

func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	type Counter struct {
		Name  string `dynabolt:"partition"`
		Value int
	}
	for range 2 {
		db, err := dynabolt.Open(filepath.Join(dir, "app.db"))
		if err != nil {
			log.Panic(err)
		}
		counters, err := dynabolt.OpenTable[Counter](ctx, db, "counters")
		if err != nil {
			log.Panic(err)
		}
		starts, err := counters.Update(ctx, dynabolt.KeyOf("starts"), dynabolt.Add("Value", 1), dynabolt.Upsert())
		if err := errors.Join(err, db.Close()); err != nil {
			log.Panic(err)
		}
		fmt.Println("start", starts.Value)
	}
	// Output:
	// start 1
	// start 2
}

// A table of Item has no schema but its key.
func ExampleItem() {
	ctx := context.Background()
	db := dynabolt.OpenMemory()
	defer db.Close()
	parts, err := dynabolt.OpenTable[dynabolt.Item](ctx, db, "parts", dynabolt.WithKey(dynabolt.StringKey("sku")))
	if err != nil {
		log.Panic(err)
	}

	var part dynabolt.Item
	if err := json.Unmarshal([]byte(`{"sku": "m4", "price": 0.1, "sizes": {"mm": [8, 12]}}`), &part); err != nil {
		log.Panic(err)
	}
	if err := parts.Put(ctx, part); err != nil {
		log.Panic(err)
	}
	part, err = parts.Update(ctx, dynabolt.KeyOf("m4"), dynabolt.Add("price", 0.2), dynabolt.Append("sizes.mm", 16))
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(part)
	fmt.Println(part.At("sizes.mm[2]"))
	// Output:
	// {"price":0.3,"sizes":{"mm":[8,12,16]},"sku":"m4"}
	// 16
}

func ExampleTable_Get() {
	ctx := context.Background()
	db, purchases := samplePurchases(ctx)
	defer db.Close()

	fmt.Println(purchases.Get(ctx, dynabolt.KeyOf("ada", "2026-01")))

	_, err := purchases.Get(ctx, dynabolt.KeyOf("ada", "1999-12"))
	fmt.Println(errors.Is(err, dynabolt.ErrNotFound))
	// Output:
	// {ada 2026-01 paid 80} <nil>
	// true
}

func ExampleTable_Put() {
	ctx := context.Background()
	db, purchases := samplePurchases(ctx)
	defer db.Close()
	again := Purchase{"alan", "2026-01", "open", 25}

	err := purchases.Put(ctx, again, dynabolt.IfAbsent())
	fmt.Println(errors.Is(err, dynabolt.ErrConditionFailed))

	var old Purchase
	err = purchases.Put(ctx, again, dynabolt.ReturnOld(&old))
	fmt.Println(old.Total, err)
	// Output:
	// true
	// 20 <nil>
}

func ExampleTable_Update() {
	ctx := context.Background()
	db, purchases := samplePurchases(ctx)
	defer db.Close()

	fmt.Println(purchases.Update(ctx, dynabolt.KeyOf("ada", "2026-02"),
		dynabolt.Set("status", "paid"), dynabolt.Add("total", 5), dynabolt.If("status = ?", "open")))
	// Output: {ada 2026-02 paid 60} <nil>
}

func ExampleApply() {
	ctx := context.Background()
	db, purchases := samplePurchases(ctx)
	defer db.Close()

	fmt.Println(purchases.Update(ctx, dynabolt.KeyOf("ada", "2026-02"),
		dynabolt.Apply("SET total = total - ?, status = ?", 15, "discounted")))
	// Output: {ada 2026-02 discounted 40} <nil>
}

func ExampleTable_Query() {
	ctx := context.Background()
	db, purchases := samplePurchases(ctx)
	defer db.Close()

	for purchase, err := range purchases.Query("ada").BeginsWith("2026-").Descending().All(ctx) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(purchase.ID, purchase.Total)
	}
	// Output:
	// 2026-02 55
	// 2026-01 80
}

func ExampleTable_Scan() {
	ctx := context.Background()
	db, purchases := samplePurchases(ctx)
	defer db.Close()

	fmt.Println(purchases.Scan().Filter("total BETWEEN ? AND ?", 20, 60).Count(ctx))
	// Output: 3 <nil>
}

func ExampleTable_Index() {
	ctx := context.Background()
	db, purchases := samplePurchases(ctx)
	defer db.Close()

	// The smallest open purchase, of any customer.
	fmt.Println(purchases.Index("by-status").Query("open").First(ctx))
	// Output: {alan 2026-01 open 20} <nil>
}

func ExampleQuery_Page() {
	ctx := context.Background()
	db, purchases := samplePurchases(ctx)
	defer db.Close()

	query := purchases.Query("ada").Limit(2)
	for {
		page, err := query.Page(ctx)
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(page.Items)
		if page.LastEvaluatedKey == "" {
			break
		}
		query = query.StartAfter(page.LastEvaluatedKey)
	}
	// Output:
	// [{ada 2025-07 paid 30} {ada 2026-01 paid 80}]
	// [{ada 2026-02 open 55}]
}

func ExampleDB_Transact() {
	ctx := context.Background()
	db, purchases := samplePurchases(ctx)
	defer db.Close()
	type Wallet struct {
		Owner   string `dynabolt:"partition"`
		Balance int
	}
	wallets, err := dynabolt.OpenTable[Wallet](ctx, db, "wallets")
	if err != nil {
		log.Panic(err)
	}
	if err := wallets.Put(ctx, Wallet{"ada", 50}); err != nil {
		log.Panic(err)
	}

	key := dynabolt.KeyOf("ada", "2026-02")
	err = db.Transact(ctx, func(ctx context.Context) error {
		purchase, err := purchases.Update(ctx, key, dynabolt.Set("status", "paid"))
		if err != nil {
			return err
		}
		_, err = wallets.Update(ctx, dynabolt.KeyOf(purchase.Customer),
			dynabolt.Add("Balance", -purchase.Total), dynabolt.If("Balance >= ?", purchase.Total))
		return err
	})

	// The wallet is short, so the purchase stays open.
	if refusal, ok := errors.AsType[*dynabolt.Error](err); ok {
		fmt.Println(refusal.Table, refusal.Stored)
	}
	fmt.Println(purchases.Get(ctx, key))
	// Output:
	// wallets {"Balance":50,"Owner":"ada"}
	// {ada 2026-02 open 55} <nil>
}

func ExampleDB_CreateIndex() {
	ctx := context.Background()
	db, purchases := samplePurchases(ctx)
	defer db.Close()

	err := db.CreateIndex(ctx, "purchases", dynabolt.IndexSpec{
		Name:       "by-id",
		Partition:  []dynabolt.KeyAttribute{dynabolt.StringKey("id")},
		Projection: dynabolt.KeysOnly(),
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(purchases.Index("by-id").Query("2026-01").Count(ctx))
	// Output: 2 <nil>
}

func ExampleWithMeter() {
	ctx := context.Background()
	db, purchases := samplePurchases(ctx)
	defer db.Close()

	ctx, meter := dynabolt.WithMeter(ctx)
	// The item moves in the index, which costs a removal and an addition.
	if _, err := purchases.Update(ctx, dynabolt.KeyOf("ada", "2026-02"), dynabolt.Set("status", "paid")); err != nil {
		log.Panic(err)
	}
	fmt.Println(meter.Table("purchases").Write, meter.Index("purchases", "by-status").Write)
	// Output: 1 2
}

func ExampleWithThroughput() {
	ctx := context.Background()
	now := time.Now()
	db := dynabolt.OpenMemory(dynabolt.WithClock(func() time.Time { return now }))
	defer db.Close()
	purchases, err := dynabolt.OpenTable[Purchase](ctx, db, "purchases",
		dynabolt.WithThroughput(dynabolt.Throughput{Read: 1, Write: 1}))
	if err != nil {
		log.Panic(err)
	}

	// The clock stands still, so only the five minutes of burst can be spent.
	writes := 0
	for ; err == nil; writes++ {
		err = purchases.Put(ctx, Purchase{Customer: "ada", ID: fmt.Sprint(writes)})
	}
	if refusal, ok := errors.AsType[*dynabolt.Error](err); ok && errors.Is(err, dynabolt.ErrThrottled) {
		fmt.Println("write", writes, "must wait", refusal.RetryAfter)
	}
	// Output: write 301 must wait 1s
}
