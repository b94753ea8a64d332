package datafile

import (
	"slices"

	"github.com/dynabolt/dynabolt/internal/store/kv"
	"github.com/dynabolt/dynabolt/internal/store/run"
)

// A Writer adds a new run to a file. It commits each segment as it fills, so that no
// commit is long, but the run is part of the file only from Finish on.
type Writer struct {
	// Stored, unless nil, is called after each segment that Add has filled.
	Stored func()

	file     *File
	newest   kv.Position
	builder  *run.Builder
	segments []*run.Segment
	tally    kv.Tally
	yielder  run.Yielder
}

// NewWriter begins a run that is as of a position in the log.
func (f *File) NewWriter(builder *run.Builder, newest kv.Position) *Writer {
	return &Writer{file: f, newest: newest, builder: builder}
}

// Add adds an entry, which must be above the last.
func (w *Writer) Add(space kv.SpaceID, e kv.Entry, hashed bool) error {
	if w.builder.Full(space, e) {
		if err := w.Flush(); err != nil {
			return err
		}
		if w.Stored != nil {
			w.Stored()
		}
	}
	w.builder.Add(space, e, hashed)
	w.tally.Count++
	w.tally.Size += int64(e.Size)
	w.yielder.Step()
	return nil
}

// Tally counts the entries so far.
func (w *Writer) Tally() kv.Tally { return w.tally }

// Flush stores what is in the builder as a segment.
func (w *Writer) Flush() error {
	if w.builder.Empty() {
		return nil
	}
	added, err := w.file.Commit(Change{Segment: w.builder, Newest: w.newest})
	w.segments = append(w.segments, added)
	return err
}

// Finish lays the run over the file's others, in one commit with the rest of a change.
func (w *Writer) Finish(change Change) error {
	return w.finish(change, func(present run.Stack) run.Stack { return present })
}

// Replace is like Finish, and takes the other runs out. The caller releases them.
func (w *Writer) Replace(change Change) error {
	return w.finish(change, func(run.Stack) run.Stack { return nil })
}

// Abandon makes garbage of a run that will not be finished.
func (w *Writer) Abandon() {
	w.file.Release(slices.DeleteFunc(w.segments, func(s *run.Segment) bool { return s == nil }))
}

func (w *Writer) finish(change Change, kept func(present run.Stack) run.Stack) error {
	change.Segment, change.Newest = w.builder, w.newest
	change.Runs = func(present run.Stack, added *run.Segment) run.Stack {
		if added != nil {
			w.segments = append(w.segments, added)
		}
		return kept(present).Under(w.segments)
	}
	_, err := w.file.Commit(change)
	return err
}
