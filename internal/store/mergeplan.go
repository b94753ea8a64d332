package store

import (
	"math"

	"github.com/dynabolt/dynabolt/internal/store/run"
)

// This file says which runs to merge and when. Each merge costs a rewrite, and each
// run that is left costs every read a little.
const (
	// Under load, runs are merged once there are this many of similar size. An entry is
	// then rewritten once each time the data grows fivefold.
	tierWidth = 5
	// Beyond this many runs, merging is behind.
	maxRuns = 24
)

// A plan returns which neighbouring runs to merge, as bounds within the stack that are
// equal if there are none. No run counts as less than least bytes.
type plan func(runs run.Stack, least int64) (from, to int)

// tier is the plan under load. It takes the newest runs that are enough, and of which
// none is over twice as large as the largest above it.
func tier(runs run.Stack, least int64) (from, to int) {
	for from = 0; from < len(runs); from = to {
		largest := max(least, runs[from].Bytes())
		for to = from + 1; to < len(runs) && runs[to].Bytes() <= 2*largest; to++ {
			largest = max(largest, runs[to].Bytes())
		}
		if to-from >= tierWidth {
			return from, to
		}
	}
	return 0, 0
}

// fold is the plan for an idle store. It takes in each older run that is worth
// rewriting for the sake of those above it.
func fold(runs run.Stack, least int64) (from, to int) {
	const worth = 8
	for from = 0; from < len(runs); from = to {
		sum := max(least/worth, runs[from].Bytes())
		for to = from + 1; to < len(runs) && runs[to].Bytes() <= worth*sum; to++ {
			sum += runs[to].Bytes()
		}
		if to-from > 1 {
			return from, to
		}
	}
	return 0, 0
}

// weigh estimates the bytes that the entries of a tally take in runs.
func weigh(t Tally) int64 {
	const overhead = 64 // a key, a checksum and a slot
	return t.Size + overhead*t.Count
}

// dead returns the weight of the entries in the file that a merge of all its runs would
// drop, and of those that it would keep.
func (m *merger) dead() (dead, live int64) {
	file := m.disk.file.Load()
	live = weigh(file.Live())
	return weigh(file.Runs().Tally()) - live, live
}

// tolerated returns how much weight may be dead. The file is to stay within twice the size of
// its entries, so the runs get 1.7 times it, and the rest is for free pages and overshoot.
// Small entries' overhead would leave too little of that.
func (m *merger) tolerated() int64 {
	live := m.disk.file.Load().Live()
	return max(weigh(live)/2, live.Size*17/10-weigh(live))
}

// wasteful reports whether it is time to merge all runs: with one more checkpoint, too
// much would be dead.
func (m *merger) wasteful() bool {
	dead, _ := m.dead()
	return dead > int64(m.disk.SegmentSize)/4 && dead+min(dead, m.disk.lastRun.Load()) > m.tolerated()
}

// headroom returns the weight that a checkpoint may add before merging is behind, with the
// runs too many or the file too large.
func (m *merger) headroom() int64 {
	switch dead, _ := m.dead(); {
	case m.movable() > maxRuns:
		return math.MinInt64
	case m.floor > 0: // so nothing can be done about the dead
		return unpaced
	default:
		return m.tolerated() - dead
	}
}
