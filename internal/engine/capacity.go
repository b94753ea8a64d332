package engine

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/dynabolt/dynabolt/internal/op"
	"github.com/dynabolt/dynabolt/internal/store"
)

// What DynamoDB charges one unit for, and how much unused capacity it saves up.
const (
	readUnitBytes  = 4 << 10
	writeUnitBytes = 1 << 10
	burstSeconds   = 300
)

// halves counts capacity in half units, the least that is ever charged.
type halves int64

func (h halves) units() float64 { return float64(h) / 2 }

// A price is what one unit's worth of bytes costs.
const (
	eventualPrice      halves = 1
	standardPrice      halves = 2
	transactionalPrice halves = 4
)

// cost rounds bytes up to whole units, and to at least one.
func cost(bytes, unitBytes int, price halves) halves {
	return price * halves(max(1, (bytes+unitBytes-1)/unitBytes))
}

// A charge is capacity used on one partition of a table or index.
type charge struct {
	index     *index
	partition *store.Partition
	write     bool
	cost      halves
}

// A bill is the charges for one call, which are paid together or not at all.
type bill []charge

// chargeWrite charges for writing an entry. A transaction doubles only the
// table's share.
func (w *writeSet) chargeWrite(ix *index, p *store.Partition, size int32) {
	if ix.hidden() || w.expiring != nil {
		return
	}
	price := standardPrice
	if w.atomic && ix.primary() {
		price = transactionalPrice
	}
	w.bill = append(w.bill, charge{ix, p, true, cost(int(size), writeUnitBytes, price)})
}

// readPrice is the price of a read. A global index serves only eventually
// consistent ones.
func readPrice(ix *index, eventual bool, tx *txn) halves {
	switch {
	case tx != nil:
		return transactionalPrice
	case eventual || ix.global():
		return eventualPrice
	default:
		return standardPrice
	}
}

// pay takes a bill from the provisioned capacity, if any, and records it.
func (e *Engine) pay(ctx context.Context, b bill) error {
	for i := range b {
		if b[i].index.throttle != nil && !e.options.Unthrottled {
			if err := e.admit(b); err != nil {
				return err
			}
			break
		}
	}
	meter := op.MeterFrom(ctx)
	for _, c := range b {
		if c.index.table.Schema.System {
			continue
		}
		units, counter := op.Units{Read: c.cost.units()}, &c.partition.Reads
		if c.write {
			units, counter = op.Units{Write: c.cost.units()}, &c.partition.Writes
		}
		counter.Add(int64(c.cost))
		meter.Add(op.Resource{Table: c.index.table.Schema.Name, Index: c.index.Name}, units)
	}
	return nil
}

// admit takes a bill from its buckets, or takes nothing and says how long it
// will be until all of them can pay.
func (e *Engine) admit(b bill) error {
	type debt struct {
		charge
		bucket *bucket
	}
	var debts []debt
	at := map[*bucket]int{}
	for _, c := range b {
		if t := c.index.throttle; t != nil {
			from := &t.reads
			if c.write {
				from = &t.writes
			}
			if i, ok := at[from]; ok {
				debts[i].cost += c.cost
			} else {
				at[from], debts = len(debts), append(debts, debt{c, from})
			}
		}
	}

	now := e.options.Now()
	var refusal *op.Error
	var paid []debt
	for _, d := range debts {
		switch wait := d.bucket.take(d.cost.units(), now); {
		case wait == 0:
			paid = append(paid, d)
		case refusal == nil || wait > refusal.RetryAfter:
			refusal = d.throttled(wait, d.bucket.rate)
		}
	}
	if refusal == nil {
		return nil
	}
	for _, d := range paid {
		d.bucket.refund(d.cost.units())
	}
	return refusal
}

func (c charge) throttled(wait time.Duration, rate float64) *op.Error {
	side := "read"
	if c.write {
		side = "write"
	}
	err := &op.Error{
		Kind: op.ErrThrottled, Table: c.index.table.Schema.Name, Limit: int64(rate), RetryAfter: wait, Write: c.write,
		Cause: fmt.Errorf("the limit is %g %s units a second; retry after %v", rate, side, wait),
	}
	if c.index.global() {
		err.Index = c.index.Name
	}
	return err
}

// A throttle holds a table or global index to its provisioned rates.
type throttle struct {
	rates         op.Throughput
	reads, writes bucket
}

// throttleAt returns the throttle for the next version of ix, which may be nil.
// New rates start with a full burst.
func (ix *index) throttleAt(rates op.Throughput) *throttle {
	switch {
	case rates == op.Throughput{}:
		return nil
	case ix != nil && ix.throttle != nil && ix.throttle.rates == rates:
		return ix.throttle
	default:
		return &throttle{rates, bucket{rate: float64(rates.Read)}, bucket{rate: float64(rates.Write)}}
	}
}

// A bucket fills at a rate, up to the burst. It starts full.
type bucket struct {
	rate float64

	mu    sync.Mutex
	spent float64   // how far below full it was
	asOf  time.Time // at this time
}

// take takes units and returns 0, or else how long until it could. A cost above
// the burst needs a full bucket, and leaves it in debt.
func (b *bucket) take(units float64, now time.Time) time.Duration {
	const slack = 1e-6 // of a unit, for rounding
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.After(b.asOf) {
		b.spent, b.asOf = max(0, b.spent-now.Sub(b.asOf).Seconds()*b.rate), now
	}
	burst := b.rate * burstSeconds
	if short := b.spent + min(units, burst) - burst; short > slack {
		return time.Duration(math.Ceil((short-slack)/b.rate*1e3)) * time.Millisecond
	}
	b.spent += units
	return 0
}

func (b *bucket) refund(units float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent = max(0, b.spent-units)
}
