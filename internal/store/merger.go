package store

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dynabolt/dynabolt/internal/dberr"
	"github.com/dynabolt/dynabolt/internal/store/datafile"
	"github.com/dynabolt/dynabolt/internal/store/kv"
	"github.com/dynabolt/dynabolt/internal/store/run"
)

// The merger keeps the runs few and their dead entries fewer.
//
// A merge commits each segment as it goes and frees the inputs that it has passed, so
// it needs a few megabytes of room and may be given up at any step. Between the steps
// of a long one, the runs that checkpoints have added meanwhile are merged in turn.
type merger struct {
	disk *disk
	due  wakeUp

	// turn is held to merge, and comes before checkpointing. It guards floor.
	turn turn
	// floor is how many of the oldest runs must stay as they are, because Compact has
	// copied them or they are damaged.
	floor int
	// fullAt is the number of checkpoints that the last merge of all runs took in, plus one.
	fullAt int64

	waiting atomic.Int32 // for the turn, which the background work then gives up
	merges  atomic.Int64 // those finished

	// See pace.go.
	leeway  atomic.Int64
	stepped broadcast
}

// idleAfter is how long there must have been no write for the store to be idle.
const idleAfter = 500 * time.Millisecond

// errPaused ends a merge that can go on later.
var errPaused = errors.New("the merge is paused")

func (m *merger) run() {
	d := m.disk
	ticker := time.NewTicker(idleAfter)
	defer ticker.Stop()
	goOn := func() bool { return m.waiting.Load() == 0 && d.writable() == nil }
	for last := d.log.End(); ; {
		choose := tier
		select {
		case <-d.stop:
			return
		case <-m.due:
		case <-ticker.C:
			if d.log.End() == last {
				choose = fold
				if d.buffered.Load() >= d.BufferSize/16 {
					_ = d.store.Checkpoint() // whose failure the next write reports
				}
			}
			last = d.log.End()
		}
		m.turn.Lock()
		err := m.catchUp(choose, m.wasteful, goOn)
		m.turn.Unlock()
		if err != nil {
			return
		}
	}
}

// take takes the turn, for which the background work pauses.
func (m *merger) take(ctx context.Context) error {
	m.waiting.Add(1)
	defer m.waiting.Add(-1)
	return m.turn.take(ctx)
}

// reclaim merges all runs now, if that frees enough room to be worth it.
func (m *merger) reclaim(ctx context.Context) error {
	if err := m.take(ctx); err != nil {
		return err
	}
	defer m.turn.Unlock()
	worthIt := func() bool {
		dead, live := m.dead()
		return dead > min(live/16, 4*int64(m.disk.SegmentSize))
	}
	return m.catchUp(tier, worthIt, func() bool { return ctx.Err() == nil && m.disk.writable() == nil })
}

// finish does a bounded share of the merging that is due, when the store is closed.
// Otherwise a program that never runs for long would only ever add runs.
func (m *merger) finish() error {
	steps := 8
	return m.catchUp(tier, m.wasteful, func() bool {
		steps--
		due := steps >= 0 || m.movable() > maxRuns
		return due && m.disk.file.Load().ReserveBallast() == nil // the next log needs the room that this one has left
	})
}

// catchUp merges all runs if that is due, or else those that a plan chooses, until
// there are none or goOn returns false. The turn is held.
func (m *merger) catchUp(choose plan, wasteful, goOn func() bool) error {
	d := m.disk
	defer m.paceCheckpoints(unpaced)
	var err error
	for merged := true; merged && err == nil; {
		if m.floor == 0 && m.fullAt <= d.checkpoints.Load() && wasteful() {
			err = m.mergeAll(goOn)
		} else {
			merged, err = m.mergeAbove(0, choose, goOn)
		}
	}
	switch {
	case errors.Is(err, dberr.ErrCorrupt):
		d.Logger.Error("the file is damaged, and no longer gives back the room of what it holds now", "cause", err)
		m.floor = len(d.file.Load().Runs())
	case err != nil && !errors.Is(err, errPaused):
		return err
	}
	if d.failure.Load() == nil {
		if err := d.file.Load().Collect(); err != nil {
			return d.fail(err)
		}
	}
	return nil
}

// movable counts the runs that may be merged.
func (m *merger) movable() int { return len(m.disk.file.Load().Runs()) - m.floor }

func (m *merger) mergeAll(goOn func() bool) error {
	checkpoints := m.disk.checkpoints.Load()
	err := m.merge(0, m.movable(), goOn)
	if err == nil {
		m.fullAt = checkpoints + 1
	}
	return err
}

// mergeAbove makes the merge that a plan chooses above some of the oldest runs, if any.
func (m *merger) mergeAbove(under int, choose plan, goOn func() bool) (merged bool, err error) {
	under = max(under, m.floor)
	runs := m.disk.file.Load().Runs()
	runs = runs[:len(runs)-under]
	from, to := choose(runs, int64(m.disk.SegmentSize))
	if from == to {
		return false, nil
	}
	return true, m.merge(under+len(runs)-to, to-from, goOn)
}

// merge merges some runs that lie above others. They are counted from the oldest,
// since checkpoints add runs at the other end.
func (m *merger) merge(under, inputs int, goOn func() bool) error {
	d, file := m.disk, m.disk.file.Load()
	runs := file.Runs()
	end := len(runs) - under
	job := run.Merge{Builder: file.NewBuilder(d.SegmentSize), Space: file.Space, Inputs: runs[end-inputs : end], Under: runs[end:]}
	newest, present := job.Inputs.Newest(), job.Inputs // what stands for the inputs in the file
	var output []*run.Segment
	for !job.Done() {
		// While its inputs are pinned a step frees nothing, so it must leave the next checkpoint's room.
		if !goOn() || file.Reserve(d.buffered.Load()+job.Room()+margin) != nil {
			return errPaused
		}
		from, replaced := job.From, len(present)
		var reused []*run.Segment
		err := kv.Guard(func() (err error) {
			reused, err = job.Step()
			return err
		})
		if err != nil {
			return err
		}
		output = append(output, reused...)
		_, err = file.Commit(datafile.Change{Segment: job.Builder, Newest: newest, Runs: func(runs run.Stack, added *run.Segment) run.Stack {
			if added != nil {
				output = append(output, added)
			}
			present = job.Rest().Under(output)
			return slices.Concat(runs[:len(runs)-under-replaced], present, job.Under)
		}})
		if err != nil {
			return d.fail(err)
		}
		m.retire(slices.DeleteFunc(job.Passed(from), func(s *run.Segment) bool { return slices.Contains(reused, s) }))
		m.paceCheckpoints(m.headroom())
		if _, err := m.mergeAbove(under+len(present), tier, goOn); err != nil {
			return err
		}
	}
	m.merges.Add(1)
	return nil
}

// retire gives up segments that have left the runs. Whoever may still be reading one
// holds a partition that has keys within it, so it waits for each of those.
func (m *merger) retire(segments []*run.Segment) {
	if len(segments) == 0 {
		return
	}
	for _, s := range segments {
		for _, space := range m.disk.store.spacesIn(s.First.Space, s.Last.Space) {
			space.awaitReaders(s.SpanIn(space.id))
		}
	}
	m.disk.file.Load().Release(segments)
}
