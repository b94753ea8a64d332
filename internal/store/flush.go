package store

import (
	"github.com/dynabolt/dynabolt/internal/store/datafile"
	"github.com/dynabolt/dynabolt/internal/store/kv"
	"github.com/dynabolt/dynabolt/internal/store/memtable"
	"github.com/dynabolt/dynabolt/internal/store/run"
)

// A flusher writes the run of one checkpoint.
type flusher struct {
	disk   *disk
	file   *datafile.File
	writer *datafile.Writer
	older  *datafile.Version // pinned for a segment at most, since merges cannot free it
	passed int64             // bytes of the frozen buffers
}

// flush writes the frozen buffers to the file, and lets them go.
func (d *disk) flush(spaces []*Space, change datafile.Change, write func(*flusher, *Space) error) error {
	file := d.file.Load()
	f := &flusher{disk: d, file: file, writer: file.NewWriter(file.NewBuilder(d.SegmentSize), change.Mark.Position)}
	f.writer.Stored = f.endSegment
	defer f.unpin()
	for _, space := range spaces {
		if _, live := change.Spaces[space.id]; live {
			if err := kv.Guard(func() error { return write(f, space) }); err != nil {
				return err
			}
		}
	}
	f.endSegment()
	if err := f.writer.Finish(change); err != nil {
		return err
	}
	d.lastRun.Store(weigh(f.writer.Tally()))
	d.checkpoints.Add(1)
	d.thaw(spaces)
	return nil
}

// writeFrozen adds a space's frozen entries to the run.
func (f *flusher) writeFrozen(space *Space) (err error) {
	hashed := space.hashed.Load()
	for i := 0; i < Partitions && err == nil; i++ {
		space.partitions[i].frozen.Walk(Span{}, func(n memtable.Version) bool {
			f.passed += n.Bytes()
			err = f.writeEntry(space.id, n.Entry, hashed)
			return err == nil
		})
	}
	return err
}

// writeEntry adds an entry to the run, unless it is a tombstone with nothing to hide in the
// older runs.
func (f *flusher) writeEntry(id SpaceID, e Entry, hashed bool) error {
	if e.Value == "" && !f.olderRuns().MayHold(run.Key{Space: id, Key: e.Key}, hashed) {
		return nil
	}
	return f.writer.Add(id, e, hashed)
}

func (f *flusher) olderRuns() run.Stack {
	if f.older == nil {
		f.older = f.file.Pin()
	}
	return f.older.Runs
}

func (f *flusher) unpin() {
	if f.older != nil {
		f.older.Close()
		f.older = nil
	}
}

func (f *flusher) endSegment() {
	f.unpin()
	f.disk.paceWriters(f.passed)
	f.disk.merger.awaitSteps(weigh(f.writer.Tally()))
}
