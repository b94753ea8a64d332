// Shop keeps customers and their orders in one table, with a local and a global
// index, transactions, and paging by cursor.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/dynabolt/dynabolt"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	db := dynabolt.OpenMemory()
	defer db.Close() //nolint:errcheck // nothing in memory can be lost

	s, err := openShop(ctx, db)
	if err != nil {
		return err
	}
	err = errors.Join(
		s.register(ctx, "ada", "ada@example.com", "GB"),
		s.register(ctx, "alan", "alan@example.com", "GB"),
		s.register(ctx, "grace", "grace@example.com", "US"),
		s.place(ctx, "ada", march(2), 1250),
		s.place(ctx, "grace", march(3), 9900),
		s.place(ctx, "alan", march(5), 480),
		s.place(ctx, "ada", march(11), 3000),
		s.place(ctx, "alan", march(12), 1575),
		s.place(ctx, "ada", march(20), 725),
	)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Eve registers with Ada's address:", s.register(ctx, "eve", "ada@example.com", "FR"))

	fmt.Fprintln(out, "Ada's orders since 10 March:")
	for order, err := range s.since("ada", march(10)).All(ctx) {
		if err != nil {
			return err
		}
		show(out, order)
	}

	// A cursor is safe in a URL, so each page could be a request of its own.
	var cursor dynabolt.Cursor
	for n := 1; n == 1 || cursor != ""; n++ {
		page, err := s.shippedTo("GB").Limit(3).StartAfter(cursor).Page(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "Orders to GB, page %d:\n", n)
		for _, order := range page.Items {
			show(out, order)
		}
		cursor = page.LastEvaluatedKey
	}
	return nil
}

func march(day int) time.Time { return time.Date(2026, time.March, day, 12, 0, 0, 0, time.UTC) }

func show(out io.Writer, o Order) {
	fmt.Fprintf(out, "  #%d on %s by %s: %d.%02d\n", o.Number, o.Placed.Format("2 Jan"), o.PK, o.Cents/100, o.Cents%100)
}
