package store

import (
	"context"
	"maps"
	"slices"
)

// Audit verifies what belongs to no space that has been walked: the headers,
// the other trees, and that each page is either in use once or free.
func (sn *Snapshot) Audit(ctx context.Context, damaged func(error)) error {
	ps := sn.pages
	if ps == nil {
		return nil
	}
	for _, err := range sn.damage {
		damaged(err)
	}
	whole := len(sn.rootGaps) == 0 && ps.free != nil
	for _, name := range slices.Sorted(maps.Keys(sn.buckets)) {
		if _, walked := sn.gaps[name]; !walked {
			id, _ := spaceOfBucket(name)
			if err := sn.walkBucket(ctx, name, id, func(Entry) error { return nil }, func(_ string, err error) { damaged(err) }); err != nil {
				return err
			}
		}
		whole = whole && len(sn.gaps[name]) == 0
	}
	if !whole { // the pages under a damaged one would all be reported again
		return nil
	}
	if list, err := ps.read(ps.freelist); err == nil {
		ps.account(sn.used, ps.freelist, list.length(), damaged)
	}
	var lost, last uint64
	for id := uint64(headerPages); id < ps.present; id++ {
		if !sn.used.has(id) && !ps.free.has(id) {
			lost, last = lost+1, id
		}
	}
	if lost > 0 {
		damaged(corruptf("%d pages, the last of them page %d, are neither in use nor free", lost, last))
	}
	return nil
}
