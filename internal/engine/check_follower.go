package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dynabolt/dynabolt/internal/model/attr"
	"github.com/dynabolt/dynabolt/internal/store"
)

// A follower is a space whose entries follow from the items of a table.
type follower struct {
	space *store.Space
	index string // its name, if it is an index
	noun  string // for one of its entries

	// due returns an item's share in the amount under a key, or no key.
	due func(item store.Entry) (key string, amount uint64)
	// found returns the amount that one of the space's entries holds.
	found func(store.Entry) uint64
	// subject returns what keyItem needs of a key.
	subject func(key string) string

	ledger ledger
}

func sameKey(key string) string { return key }

func (t *table) followers() (all []*follower) {
	for _, ix := range t.indexes {
		f := &follower{
			space: ix.space, index: ix.Name, noun: "the item's entry", subject: sameKey,
			found: func(e store.Entry) uint64 { return fingerprint(ix.referring(ix.elided(e))) },
			due: func(item store.Entry) (string, uint64) {
				if !ix.backfill.passed(item.Key) {
					return "", 0
				}
				entry := ix.referring(ix.entryFor(item))
				return entry.Key, fingerprint(entry)
			},
		}
		if ix.hidden() { // whose keys start with one byte in place of a hash
			f.index, f.noun = "", "the item's expiry entry"
			f.subject = func(key string) string { return strings.Repeat("-", attr.HashSize-1) + key }
		}
		all = append(all, f)
	}
	for _, ix := range t.vectors {
		all = append(all, ix.followers()...)
	}
	if t.collections != nil {
		all = append(all, &follower{
			space: t.collections, noun: "the item collection's size", due: t.collectionShare, subject: sameKey,
			found: func(e store.Entry) uint64 {
				size, _ := strconv.ParseUint(e.Value, 10, 64)
				return max(size, 1) // no collection is so small
			},
		})
	}
	return all
}

// collectionShare returns an item's collection, and the bytes it adds to that.
func (t *table) collectionShare(item store.Entry) (string, uint64) {
	size := uint64(item.Size)
	for _, ix := range t.indexes {
		if ix.Local {
			size += uint64(ix.entryFor(item).Size)
		}
	}
	return item.Key[:attr.HashSize+strings.IndexByte(item.Key[attr.HashSize:], 0)+1], size
}

func (f *follower) postItem(item store.Entry) {
	if key, amount := f.due(item); key != "" {
		f.ledger.post(key, amount, 0)
	}
}

func (f *follower) postEntry(e store.Entry) { f.ledger.post(e.Key, 0, f.found(e)) }

// checkFollower compares a follower with the items already posted to it. Only
// if they differ does it read both again, to name the keys.
func (s *survey) checkFollower(ctx context.Context, t *table, f *follower) error {
	defer func() { f.ledger.lines = nil }()
	damaged := func(key string, err error) {
		if f.index == "" {
			err = fmt.Errorf("%s: %w", f.noun, err)
		}
		s.problem(t, f.index, f.subject(key), err)
	}
	if err := s.checkSpace(ctx, f.space, damaged, f.postEntry); err != nil {
		return err
	}
	unbalanced, unaudited := f.ledger.audit()
	if unbalanced == 0 {
		return nil
	}
	err := s.snapshot.Walk(ctx, t.Items, func(item store.Entry) error {
		if t.verify(item) == nil {
			f.postItem(item)
		}
		return nil
	}, ignoreDamage)
	if err == nil {
		err = s.snapshot.Walk(ctx, f.space.ID(), func(e store.Entry) error { f.postEntry(e); return nil }, ignoreDamage)
	}
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(f.ledger.lines)) {
		if fault := f.ledger.lines[key].fault(); fault != "" {
			s.problem(t, f.index, f.subject(key), corruptf("%s %s", f.noun, fault))
		}
	}
	s.Unlisted += int64(unaudited) // each stands for at least one
	return nil
}

func (l *line) fault() string {
	switch {
	case l.due == l.found:
		return ""
	case l.found == 0:
		return "is missing"
	case l.due == 0:
		return "has nothing in the table to match"
	default:
		return "disagrees with the table"
	}
}
