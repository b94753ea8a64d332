package store

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"sort"
)

// Recover visits the entries of a space that Walk missed because a page above
// theirs is damaged. It may repeat some that Walk visited.
//
// Free pages hold entries that have since been changed or deleted. They are
// read if evenFree is set, or if it is not known which pages are free, and an
// entry that may come from one is doubtful.
func (sn *Snapshot) Recover(ctx context.Context, id SpaceID, evenFree bool, visit func(e Entry, doubtful bool) error) error {
	gaps := sn.gaps[string(bucketName(id))]
	if len(gaps) == 0 {
		return nil
	}
	if err := sn.findLeaves(ctx); err != nil {
		return err
	}
	missed := within(gaps)
	for _, pageID := range sn.leaves[id] {
		if err := sn.halted(ctx); err != nil {
			return err
		}
		free := sn.pages.free.has(pageID)
		if free && !evenFree {
			continue
		}
		for _, e := range sn.pages.leaf(pageID) {
			if entry, err := e.unseal(id); err == nil && missed(entry.Key) && !sn.spaces[id].hides(entry.Key) {
				if err := visit(entry, free || sn.pages.free == nil); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// within returns a quick test of whether a key is in any of the spans.
func within(spans []Span) func(key string) bool {
	spans = slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	for i := 1; i < len(spans); i++ { // each takes on the furthest end so far
		if before := spans[i-1].End; before == "" || spans[i].End != "" && before > spans[i].End {
			spans[i].End = before
		}
	}
	return func(key string) bool {
		after := sort.Search(len(spans), func(i int) bool { return spans[i].Start > key })
		return after > 0 && spans[after-1].Contains(key)
	}
}

// AllSpaces is Spaces, with those that only Recover can reach.
func (sn *Snapshot) AllSpaces(ctx context.Context) ([]SpaceID, error) {
	err := sn.findLeaves(ctx)
	ids := slices.AppendSeq(sn.Spaces(), maps.Keys(sn.leaves))
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// findLeaves reads every page once, and notes which spaces have entries in it.
func (sn *Snapshot) findLeaves(ctx context.Context) error {
	if sn.leaves != nil {
		return nil
	}
	sn.leaves = map[SpaceID][]uint64{}
	for pageID := range sn.pages.present {
		if err := sn.halted(ctx); err != nil {
			return err
		}
		for _, e := range sn.pages.leaf(pageID) {
			id := e.space()
			if known := sn.leaves[id]; id == stateSpace || len(known) > 0 && known[len(known)-1] == pageID {
				continue
			}
			if _, err := e.unseal(id); err == nil {
				sn.leaves[id] = append(sn.leaves[id], pageID)
			}
		}
	}
	return nil
}

// leaf returns a page's elements, and those of the buckets within it, if it is
// a readable leaf.
func (ps *pageFile) leaf(id uint64) (elements []element) {
	if p, err := ps.read(id); err == nil && p.kind() == leafPage {
		elements = p.elements()
	}
	for _, e := range elements {
		if inner := e.inline(); e.bucket && inner != nil {
			elements = append(elements, inner.elements()...)
		}
	}
	return elements
}

// space returns the space that an element would be an entry of. Its id seeded
// the checksum of the key, and a CRC can be run backwards.
func (e element) space() SpaceID {
	if len(e.value) < sealSize {
		return stateSpace
	}
	crc := ^binary.LittleEndian.Uint32(e.value)
	for i := len(e.key) - 1; i >= 0; i-- {
		row := castagnoliRows[crc>>24]
		crc = (crc^castagnoli[row])<<8 | uint32(row^e.key[i])
	}
	return SpaceID(^crc)
}

// castagnoliRows finds a row of the CRC's table by its top byte, which is unique.
var castagnoliRows = func() (rows [256]byte) {
	for row, word := range castagnoli {
		rows[word>>24] = byte(row)
	}
	return rows
}()
