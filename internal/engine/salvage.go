package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dynabolt/dynabolt/internal/backend"
	"github.com/dynabolt/dynabolt/internal/dberr"
	"github.com/dynabolt/dynabolt/internal/model/attr"
	"github.com/dynabolt/dynabolt/internal/store"
	"github.com/dynabolt/dynabolt/internal/store/seal"
	"github.com/dynabolt/dynabolt/internal/store/vfs"
)

const (
	salvageBufferSize = 64 << 20

	// Items whose table's definition is lost go into a table named strayPrefix
	// and their space's id, under a key attribute that is added to them.
	strayPrefix = "salvaged-"
	strayKey    = "salvaged-key"
)

// A salvage copies the readable items of a damaged file into new tables.
type salvage struct {
	survey
	to *Engine
}

// Salvage writes what is readable of a damaged database to a new one. Both are
// encrypted unless wrapper is nil.
func Salvage(ctx context.Context, damaged, path string, wrapper seal.Wrapper, progress store.Progress) (Report, error) {
	s := &salvage{survey: survey{progress: progress}}
	err := store.Build(path, func(scratch string) (err error) {
		if s.snapshot, err = store.OpenDamaged(damaged, wrapper, func(err error) { s.add(Problem{Err: err}) }); err != nil {
			return err
		}
		defer s.snapshot.Close()
		to, err := store.Open(scratch, store.Options{BufferSize: salvageBufferSize, NoSync: true, Wrapper: wrapper, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			return err
		}
		s.to = bare(to, Options{Now: time.Now, MaxCollectionBytes: math.MaxInt64})
		defer s.to.Close() //nolint:errcheck // does nothing after the Close below
		if err := errors.Join(s.run(ctx), s.to.Close()); err != nil {
			return err
		}
		return vfs.CopyAccess(damaged, scratch)
	})
	return s.Report, err
}

func (s *salvage) run(ctx context.Context) error {
	records, whole, err := s.readCatalog(ctx)
	if err != nil {
		return err
	}
	if err := s.recoverCatalog(ctx, records); err != nil {
		return err
	}
	if err := s.define(records); err != nil {
		return err
	}
	owned := []store.SpaceID{catalogSpace}
	for _, t := range s.tables {
		owned = append(owned, t.spaceIDs()...)
		s.expect(t.Items)
	}
	for key, text := range records {
		if strings.HasPrefix(key, draftPrefix) {
			owned = append(owned, draftSpaces(text)...)
		}
	}
	for _, t := range s.tables {
		if t.Schema.Name == backend.Bookmarks || strings.HasPrefix(t.Schema.Name, backend.FormerStreams) {
			continue // both belong to the old streams
		}
		if err := s.to.buildTable(ctx, t.Schema, func(d *draft) error { return s.copyTable(ctx, t, d) }); err != nil {
			return err
		}
	}
	if err := s.copyStrays(ctx, owned); err != nil {
		return err
	}
	if !whole && len(s.to.tables.Load().all()) == 0 {
		return corruptf("no table or item in the file is readable")
	}
	s.finish()
	return nil
}

// recoverCatalog adds the definitions that may be out of date. An old one is better
// than none.
func (s *salvage) recoverCatalog(ctx context.Context, records map[string]string) error {
	return s.snapshot.Recover(ctx, catalogSpace, func(e store.Entry) error {
		name, isTable := strings.CutPrefix(e.Key, tablePrefix)
		if isTable && records[e.Key] == "" {
			s.add(Problem{Table: name, Err: corruptf("its definition may be out of date")})
			records[e.Key] = e.Value
		}
		return nil
	})
}

// copyTable copies a table's items from the surest place first: the table, an
// index that holds them whole, and then versions that may be out of date.
func (s *salvage) copyTable(ctx context.Context, t *table, to *draft) error {
	var copied, doubted int64
	harmed := false
	damaged := func(key string, err error) {
		harmed = true
		s.problem(t, "", key, err)
	}
	take := func(item store.Entry, doubtful bool) error {
		if err := t.verify(item); err != nil {
			damaged(item.Key, err)
			return nil
		}
		if has, err := to.has(item.Key); has || err != nil {
			return err
		}
		copied++
		if doubtful {
			doubted++
		}
		s.advance()
		return to.add(ctx, item)
	}
	if err := s.snapshot.Walk(ctx, t.Items, func(item store.Entry) error { return take(item, false) }, damaged); err != nil {
		return err
	}
	kept, counted := s.snapshot.Tally(t.Items)
	if harmed {
		if err := s.walkIndexes(ctx, t, false, func(item store.Entry) error { return take(item, false) }); err != nil {
			return err
		}
		if err := s.snapshot.Recover(ctx, t.Items, func(item store.Entry) error { return take(item, true) }); err != nil {
			return err
		}
		if err := s.nameLost(ctx, t, to); err != nil {
			return err
		}
	}
	switch lost := kept.Count - copied; {
	case !counted:
		damaged("", corruptf("%d items were readable, of an unknown number", copied))
	case lost > 0:
		s.Lost += lost
		damaged("", corruptf("%d of its %d items are lost", lost, kept.Count))
	}
	if doubted > 0 {
		damaged("", corruptf("%d items may be out of date", doubted))
	}
	if records, _ := s.snapshot.Tally(t.Stream); t.stream != nil && records.Count > 0 {
		damaged("", errors.New("its stream starts afresh, without its records and the places of its triggers"))
	}
	if versions, _ := s.snapshot.Tally(t.History); t.history != nil && versions.Count > 0 {
		damaged("", errors.New("its recovery window starts afresh"))
	}
	if t.Global != nil {
		damaged("", errors.New("it is no longer a replica, but an ordinary table"))
	}
	s.Doubtful += doubted
	if !t.Schema.System {
		s.Items += copied
	}
	return nil
}

// walkIndexes visits the parts of a table's items that its indexes hold, or else the
// whole items, under their table keys.
func (s *salvage) walkIndexes(ctx context.Context, t *table, partial bool, visit func(store.Entry) error) error {
	for _, ix := range t.indexes {
		if ix.Partial && !partial {
			continue
		}
		err := s.snapshot.Walk(ctx, ix.space.ID(), func(e store.Entry) error {
			if isPartial := ix.Partial || e.Value == inTable; isPartial != partial {
				return nil
			}
			item := ix.itemIn(&e)
			if _, err := item.Check(); err == nil {
				if e.Key, err = t.encodeKey(t.Schema.KeyOf(item)); err == nil {
					return visit(e)
				}
			}
			return nil
		}, ignoreDamage)
		if err != nil {
			return err
		}
	}
	return nil
}

// nameLost reports the keys that an index knows of and the new table lacks.
func (s *salvage) nameLost(ctx context.Context, t *table, to *draft) error {
	named := map[string]bool{}
	return s.walkIndexes(ctx, t, true, func(e store.Entry) error {
		has, err := to.has(e.Key)
		if !has && err == nil && !named[e.Key] {
			s.problem(t, "", e.Key, corruptf("the item is lost"))
			if len(named) < maxProblems {
				named[e.Key] = true
			}
		}
		return err
	})
}

// copyStrays keeps the items in the spaces that no readable table owns. Even a
// whole catalogue lacks a table that a lost record of the log created.
func (s *salvage) copyStrays(ctx context.Context, owned []store.SpaceID) error {
	for _, id := range s.snapshot.Spaces() {
		if slices.Contains(owned, id) {
			continue
		}
		if err := s.copyStray(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

var errNoItems = errors.New("the space has no items")

func (s *salvage) copyStray(ctx context.Context, id store.SpaceID) error {
	schema := &backend.Schema{Name: strayPrefix + formatID(id), Created: s.to.options.Now().UTC()}
	for s.to.lookup(schema.Name) != nil {
		schema.Name += "_"
	}
	schema.Keys.Partition = []backend.KeyAttribute{{Name: strayKey, Kind: attr.KindBinary}}
	var copied int64
	err := s.to.buildTable(ctx, schema, func(to *draft) error {
		take := func(e store.Entry, doubtful bool) error {
			item, ok := to.table.adopt(e)
			if !ok {
				return nil
			}
			if has, err := to.has(item.Key); has || err != nil {
				return err
			}
			copied++
			if doubtful {
				s.Doubtful++
			}
			s.advance()
			return to.add(ctx, item)
		}
		err := s.snapshot.Walk(ctx, id, func(e store.Entry) error { return take(e, false) }, ignoreDamage)
		if err == nil {
			err = s.snapshot.Recover(ctx, id, func(e store.Entry) error { return take(e, true) })
		}
		if err == nil && copied == 0 {
			return errNoItems
		}
		return err
	})
	if errors.Is(err, errNoItems) {
		return nil
	}
	s.Items += copied
	s.add(Problem{Table: schema.Name, Err: fmt.Errorf("%w: it holds %d items of a table or index whose definition is lost", dberr.ErrCorrupt, copied)})
	return err
}

// adopt gives a stray entry a key in t, if it can be an item of some table.
func (t *table) adopt(e store.Entry) (store.Entry, bool) {
	const maxTableKeyParts = 2
	if size, err := itemOf(e).Check(); err != nil || size != int(e.Size) || attr.KeyLen(e.Key) > maxTableKeyParts {
		return e, false
	}
	sum := sha256.Sum256([]byte(e.Key))
	key := backend.Key{Partition: attr.Binary(string(sum[:16]))}
	item := itemOf(e).With(strayKey, key.Partition)
	encoded, err := t.encodeKey(key)
	return store.Entry{Key: encoded, Value: item.Data(), Size: int32(item.Size())}, err == nil
}
