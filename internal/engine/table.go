package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/dynabolt/dynabolt/internal/backend"
	"github.com/dynabolt/dynabolt/internal/dberr"
	"github.com/dynabolt/dynabolt/internal/store"
)

// table is one version of a table. A schema change makes a new one, which
// shares with the old the spaces and the running state of the parts that remain.
type table struct {
	definition
	primary     *index       // the items, under the table's own key
	indexes     []*index     // those of the schema, and then expiry
	expiry      *index       // nil without expiry
	stream      *stream      // nil without one
	history     *stream      // nil without point-in-time recovery
	replica     *replica     // nil unless it is a global table
	collections *store.Space // nil without a local index
	maintainers []maintainer // of all but the primary index, in the order they are called
	sweep       *sweepState

	vectors []*vectorIndex // those of the schema
	builds  []build        // of the indexes of any type that are being backfilled
}

// newTable builds the version of a table that follows old, which may be nil.
func (e *Engine) newTable(def definition, old *table) (*table, error) {
	s := def.Schema
	t := &table{definition: def, sweep: new(sweepState)}
	if old != nil {
		t.sweep = old.sweep
	}
	t.primary = &index{
		Index:    backend.Index{Keys: s.Keys},
		table:    t,
		space:    e.store.Space(def.Items, true),
		keyNames: s.Keys.Names(),
	}
	e.provision(t.primary, old.index(""), s.Throughput, s.Scaling, s.Insights)
	for _, spec := range allIndexes(s) {
		ix := &index{Index: spec, table: t, space: e.store.Space(def.Indexes[spec.Name], false)}
		ix.keyNames = slices.Concat(t.primary.keyNames, spec.Keys.Names())
		if spec.Partial {
			ix.projected = slices.Concat(ix.keyNames, spec.Include)
		}
		if !ix.hidden() {
			ix.keyParts = keyParts(slices.Concat(spec.Keys.All(), s.Keys.All()))
			ix.keysOnly = spec.Partial && len(spec.Include) == 0
			ix.refers = e.store.OnDisk()
		}
		was := old.index(spec.Name)
		switch {
		case ix.hidden():
			t.expiry = ix
		case spec.Local:
			ix.throttle = t.primary.throttle
		default:
			e.provision(ix, was, cmp.Or(spec.Throughput, s.Throughput), spec.Scaling, spec.Insights)
		}
		if spec.Building {
			b, err := e.addBuild(t, old, build{name: spec.Name, space: ix.space, appendChanges: ix.appendStored})
			if err != nil {
				return nil, err
			}
			ix.backfill = b
		}
		t.indexes = append(t.indexes, ix)
		t.maintainers = append(t.maintainers, ix)
	}
	if err := e.addVectorIndexes(t, old); err != nil {
		return nil, err
	}
	if def.Collections != catalogSpace {
		t.collections = e.store.Space(def.Collections, true)
		t.maintainers = append(t.maintainers, collectionSizes{t.collections})
	}
	var err error
	if def.Global != nil {
		t.replica, err = e.replicaOf(def, old)
		if err != nil {
			return nil, err
		}
		t.maintainers = append(t.maintainers, t.replica)
	}
	t.stream, err = e.streamIn(def.Stream, old)
	if err != nil {
		return nil, err
	}
	if t.stream != nil && !s.Stream.Stopped {
		t.maintainers = append(t.maintainers, t.stream)
	}
	t.history, err = e.streamIn(def.History, old)
	if t.history != nil {
		t.maintainers = append(t.maintainers, history{t.history})
	}
	return t, err
}

// streamIn returns the stream in a space, or nil: that of a table's old version, if it has it.
func (e *Engine) streamIn(id store.SpaceID, old *table) (*stream, error) {
	switch {
	case id == catalogSpace:
		return nil, nil
	case old != nil && old.Stream == id:
		return old.stream, nil
	case old != nil && old.History == id:
		return old.history, nil
	}
	s, err := loadStream(e.store.Space(id, false))
	// Only a writer needs the last number. A damaged file must still open read-only,
	// so that it can be checked.
	if errors.Is(err, dberr.ErrCorrupt) && e.store.ReadOnly() {
		s.damage = err
		return s, nil
	}
	return s, err
}

// index returns the named index, the primary one for "", or nil. A nil table
// has none, here and below.
func (t *table) index(name string) *index {
	if t == nil {
		return nil
	}
	if name == "" {
		return t.primary
	}
	for _, ix := range t.indexes {
		if ix.Name == name {
			return ix
		}
	}
	return nil
}

// spaces returns every space that the table owns.
func (t *table) spaces() []*store.Space {
	if t == nil {
		return nil
	}
	spaces := []*store.Space{t.primary.space}
	for _, ix := range t.indexes {
		spaces = append(spaces, ix.space)
	}
	for _, ix := range t.vectors {
		spaces = append(spaces, ix.sketches, ix.codes)
	}
	if t.collections != nil {
		spaces = append(spaces, t.collections)
	}
	if t.stream != nil {
		spaces = append(spaces, t.stream.space)
	}
	if t.history != nil {
		spaces = append(spaces, t.history.space)
	}
	if t.replica != nil {
		spaces = append(spaces, t.replica.versions, t.replica.log)
	}
	return spaces
}

func (t *table) backfills() (all []*backfill) {
	if t == nil {
		return nil
	}
	for _, b := range t.builds {
		all = append(all, b.backfill)
	}
	return all
}

func (t *table) globalIndexes() (n int) {
	for _, ix := range t.indexes {
		if !ix.Local && !ix.hidden() {
			n++
		}
	}
	return n
}
