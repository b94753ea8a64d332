// Dashboard keeps sales totals by region up to date with a trigger, so that
// showing them never scans the orders.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/dynabolt/dynabolt"
)

// Order is one sale.
type Order struct {
	ID     string `dynabolt:"partition"`
	Region string
	Cents  int
}

// Total is one line of a dashboard.
type Total struct {
	Board  string `dynabolt:"partition"`
	Region string `dynabolt:"sort"`
	Orders int
	Cents  int
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	db := dynabolt.OpenMemory()
	defer func() { err = errors.Join(err, db.Close()) }()
	orders, err := dynabolt.OpenTable[Order](ctx, db, "orders", dynabolt.WithStream(dynabolt.StreamNewAndOld))
	if err != nil {
		return err
	}
	totals, err := dynabolt.OpenTable[Total](ctx, db, "totals")
	if err != nil {
		return err
	}

	// Adding twice would be wrong, so the sums commit with the trigger's position.
	summing, err := orders.StartTrigger(ctx, dynabolt.Trigger[Order]{
		Name:        "sum-by-region",
		ExactlyOnce: true,
		Handle: func(ctx context.Context, changes []dynabolt.Change[Order]) error {
			for _, c := range changes {
				if err := errors.Join(count(ctx, totals, c.Old, -1), count(ctx, totals, c.New, +1)); err != nil {
					return err
				}
			}
			return nil
		},
	})
	if err != nil {
		return err
	}

	for _, event := range []struct {
		title  string
		happen func() error
	}{
		{"Three orders", func() error {
			return orders.PutMany(ctx, []Order{{"o-1", "north", 1200}, {"o-2", "north", 800}, {"o-3", "south", 450}})
		}},
		{"One moves south", func() error { return orders.Put(ctx, Order{"o-2", "south", 800}) }},
		{"One is cancelled", func() error { return orders.Delete(ctx, dynabolt.KeyOf("o-3")) }},
	} {
		fmt.Fprintln(out, event.title)
		if err := errors.Join(event.happen(), summing.CatchUp(ctx), show(ctx, out, totals)); err != nil {
			return err
		}
	}
	return nil
}

// count adds an order, if there is one, to its region's total, or takes it off.
func count(ctx context.Context, totals *dynabolt.Table[Total], order *Order, sign int) error {
	if order == nil {
		return nil
	}
	_, err := totals.Update(ctx, dynabolt.KeyOf("sales", order.Region),
		dynabolt.Add("Orders", sign), dynabolt.Add("Cents", sign*order.Cents), dynabolt.Upsert())
	return err
}

func show(ctx context.Context, out io.Writer, totals *dynabolt.Table[Total]) error {
	for total, err := range totals.Query("sales").All(ctx) {
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "  %s: %d for $%d.%02d\n", total.Region, total.Orders, total.Cents/100, total.Cents%100)
	}
	return nil
}
