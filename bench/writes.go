package main

import (
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
)

func overwrite(s *session) error { return s.measure(1, s.putAny(2*firstCount)) }

// putAny overwrites a document, and moves it in the index. Its count marks it as
// written by this row.
func (s *session) putAny(count int64) operation {
	return func(w *worker) error {
		i := w.IntN(s.Items)
		d := s.data.doc(i)
		d.Group, d.Count = s.data.id(w.IntN(s.data.groups())), count
		s.model.set(i, count)
		return s.store.put(d)
	}
}

func (s *session) addTo(i int) error {
	k := s.data.key(i)
	s.model.add(i, 1)
	d, err := s.store.add(k)
	return s.expect(&d, k, err)
}

func counter(s *session) error {
	return s.measure(manyWriters, func(*worker) error { return s.addTo(0) })
}

func conditionalUpdate(s *session) error {
	if _, err := s.store.addIf(s.data.key(0), "closed"); !errors.Is(err, errRefused) {
		return errors.Join(errors.New("a false condition was not refused"), err)
	}
	return s.measure(1, func(w *worker) error {
		i := w.IntN(s.Items)
		k := s.data.key(i)
		s.model.add(i, 1)
		d, err := s.store.addIf(k, statusOpen)
		return s.expect(&d, k, err)
	})
}

func transaction(s *session) error {
	return s.measure(1, func(w *worker) error {
		from := w.IntN(s.Items)
		to := (from + 1 + w.IntN(s.Items-1)) % s.Items
		s.model.add(from, -1)
		s.model.add(to, 1)
		return s.store.transfer(s.data.key(from), s.data.key(to))
	})
}

// ycsbMix is YCSB's workloads A and B: reads, and updates of one field.
func ycsbMix(percentUpdates int) func(*session) error {
	return func(s *session) error {
		draws := s.data.zipfian()
		return s.measure(ycsbClients, func(w *worker) error {
			i := int(draws[w.IntN(len(draws))])
			if w.IntN(100) < percentUpdates {
				return s.addTo(i)
			}
			return s.read(i)
		})
	}
}

// ycsbE is 95% reads of 1 to 100 documents in order, and 5% inserts.
func ycsbE(s *session) error {
	draws := s.data.zipfian()
	var inserted atomic.Int64
	err := s.measure(ycsbClients, func(w *worker) error {
		if w.IntN(100) >= 5 {
			return s.readRange(w, int(draws[w.IntN(len(draws))]), 1+w.IntN(100))
		}
		d := s.data.doc(w.IntN(s.Items))
		d.SK += "+" + strconv.FormatInt(inserted.Add(1), 10)
		d.Group = "new"
		return s.store.put(d)
	})
	if err != nil {
		return err
	}
	docs, err := s.store.queryIndex(nil, "new")
	if err == nil && int64(len(docs)) != inserted.Load() {
		return fmt.Errorf("found %d of %d inserts", len(docs), inserted.Load())
	}
	return err
}
