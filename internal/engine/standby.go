package engine

import (
	"slices"
	"strings"

	"github.com/dynabolt/dynabolt/internal/dberr"
	"github.com/dynabolt/dynabolt/internal/store"
)

// A Standby is the [store.Watcher] of an engine whose store has a follower. It keeps up
// what the engine holds beside the store, as the write path does on a primary: its
// tables, the ends of their streams, and what open transactions need.
type Standby struct {
	engine   *Engine
	texts    map[string]string // the definitions that the tables were built from, by key
	streams  map[store.SpaceID]*stream
	indexes  map[store.SpaceID]*index
	changed  map[string]string // the definitions written since, with "" for those deleted
	replaced bool              // whether the whole catalogue has been since
}

// Standby returns the watcher of an engine that nothing has used yet.
func (e *Engine) Standby() (*Standby, error) {
	texts, err := e.catalog.under(tablePrefix)
	s := &Standby{engine: e, texts: texts, changed: map[string]string{}}
	s.streams, s.indexes = map[store.SpaceID]*stream{}, map[store.SpaceID]*index{}
	s.watch(e.tables.Load().all())
	return s, err
}

func (s *Standby) watch(tables []*table) {
	for _, t := range tables {
		if t.stream != nil {
			s.streams[t.Stream] = t.stream
		}
		if t.history != nil {
			s.streams[t.History] = t.history
		}
		for _, ix := range t.indexes {
			s.indexes[ix.space.ID()] = ix
		}
	}
}

// Seal implements [store.Watcher].
func (s *Standby) Seal(b *store.Batch) error {
	s.engine.claims.pass(b.Mutations, firstTicket)
	if err := s.engine.undo.KeepStored(b, s.replacedBy); err != nil {
		return err
	}
	for i := range b.Mutations {
		m := &b.Mutations[i]
		if m.Space() == catalogSpace && strings.HasPrefix(m.Key, tablePrefix) {
			s.changed[strings.Clone(m.Key)] = strings.Clone(m.Value)
		} else if stream := s.streams[m.Space()]; stream != nil && m.Value != "" {
			stream.last = max(stream.last, sequenceOf(m.Key))
			stream.notify()
		}
	}
	return nil
}

// replacedBy returns what snapshots are to keep of the entry that a mutation replaces. A
// reference changes only with its item, so the batch has locked that too.
func (s *Standby) replacedBy(b *store.Batch, m *store.Mutation) (string, error) {
	old, err := b.Get(m.Partition, m.Key)
	ix := s.indexes[m.Space()]
	if err != nil || ix == nil || old.Value != inTable {
		return old.Value, err
	}
	item, err := ix.referent(ix.itemIn(&old), &b.Reader, nil)
	return item.Data(), err
}

// Replace implements [store.Watcher].
func (s *Standby) Replace(lastKeys map[store.SpaceID]string) {
	s.engine.images.Add(1)
	s.replaced = true
	for id, stream := range s.streams {
		stream.last = stream.base
		if key := lastKeys[id]; len(key) == len(sequenceKey(0)) {
			stream.last = sequenceOf(key)
		}
		stream.notify()
	}
}

// Publish implements [store.Watcher].
func (s *Standby) Publish() error {
	s.engine.undo.Collect()
	if s.replaced {
		texts, err := s.engine.catalog.under(tablePrefix)
		if err != nil {
			return err
		}
		for key := range s.texts {
			if _, ok := texts[key]; !ok {
				texts[key] = ""
			}
		}
		s.changed, s.replaced = texts, false
	}
	if len(s.changed) == 0 {
		return nil
	}
	changed := s.changed
	s.changed = map[string]string{}
	return s.reload(changed)
}

// reload builds the tables whose definitions have changed, and drops those that have none.
func (s *Standby) reload(changed map[string]string) error {
	e := s.engine
	tables := e.tables.Load()
	var outdated, built []*table
	for key, text := range changed {
		if text == s.texts[key] {
			continue
		}
		name := strings.TrimPrefix(key, tablePrefix)
		old := tables.get(name)
		if old != nil {
			outdated = append(outdated, old)
		}
		if text == "" {
			tables = tables.without(name)
			continue
		}
		t, err := e.rebuild(text, old)
		if err != nil {
			return err
		}
		built = append(built, t)
	}
	e.tables.Store(tables.with(built...))
	for key, text := range changed {
		s.texts[key] = text
		if text == "" {
			delete(s.texts, key)
		}
	}
	for _, old := range outdated {
		delete(s.streams, old.Stream)
		delete(s.streams, old.History)
		for _, ix := range old.indexes {
			delete(s.indexes, ix.space.ID())
		}
		old.stream.notify()
		endBackfills(old, e.lookup(old.Schema.Name))
	}
	s.watch(built)
	e.catalogNews.notify()
	return nil
}

// rebuild returns the table that follows old, which may be many versions behind, or
// another of the same name.
func (e *Engine) rebuild(text string, old *table) (*table, error) {
	def, err := parseDefinition(text)
	if err != nil {
		return nil, err
	}
	if old == nil || old.Items != def.Items {
		return e.newTable(def, nil)
	}
	kept := *old
	kept.indexes = slices.DeleteFunc(slices.Clone(old.indexes), func(ix *index) bool { return ix.space.ID() != def.Indexes[ix.Name] })
	return e.newTable(def, &kept)
}

// endBackfills ends the waits for the indexes of old that t, which may be nil, is no
// longer building.
func endBackfills(old, t *table) {
	for _, was := range old.builds {
		b := was.backfill
		if slices.Contains(t.backfills(), b) {
			continue
		}
		if !slices.Contains(t.spaces(), was.space) {
			_, b.err = t.building(b)
		}
		close(b.done)
	}
}

// Promote calls unlock, which lets the store take writes, and resumes the work that the
// primary left unfinished. The follower is done.
func (s *Standby) Promote(unlock func()) error {
	e := s.engine
	tables, drafts := e.tables.Load().all(), e.drafts()
	for _, t := range tables {
		if t.replica != nil {
			if err := t.replica.loadLast(e.session); err != nil {
				return err
			}
		}
		for _, b := range t.backfills() {
			progress, err := e.catalog.get(b.key)
			if err != nil {
				return err
			}
			b.advance(progress)
		}
	}
	unlock()
	e.resume(tables, drafts)
	return nil
}

// Close ends the waits for indexes, on a standby that is to be closed unpromoted. The
// follower is done.
func (s *Standby) Close() {
	for _, t := range s.engine.tables.Load().all() {
		for _, b := range t.backfills() {
			b.err = dberr.ErrClosed
			close(b.done)
		}
	}
}
