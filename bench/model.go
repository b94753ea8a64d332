package main

import (
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
)

// A model follows a sample of the documents through every write, to check the
// store against after each row. Following them all would slow the rows down.
type model struct {
	data   *dataset
	stride int
	counts []atomic.Int64 // of every document whose number is a multiple of stride
}

const (
	sampledDocs    = 2000
	sampledQueries = 10
)

func newModel(data *dataset) *model {
	stride := max(1, data.Items/sampledDocs)
	m := &model{data, stride, make([]atomic.Int64, (data.Items+stride-1)/stride)}
	for i := range m.counts {
		m.counts[i].Store(firstCount)
	}
	return m
}

func (m *model) add(i int, n int64) {
	if i%m.stride == 0 {
		m.counts[i/m.stride].Add(n)
	}
}

func (m *model) set(i int, count int64) {
	if i%m.stride == 0 {
		m.counts[i/m.stride].Store(count)
	}
}

func (m *model) check(s store) error {
	for n := range m.counts {
		want := m.data.doc(n * m.stride)
		got, err := s.get(want.key())
		if err != nil {
			return fmt.Errorf("checking %v: %w", want.key(), err)
		}
		// Which of two racing Puts chose the group is not known.
		want.Count, want.Group = m.counts[n].Load(), got.Group
		if !reflect.DeepEqual(got, want) {
			return fmt.Errorf("stored %+v, want %+v", got, want)
		}
		if n < sampledQueries {
			if err := checkIndex(s, got); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkIndex checks that a document's index key leads to it, and to no stranger.
func checkIndex(s store, d doc) error {
	docs, err := s.queryIndex(nil, d.Group)
	switch {
	case err != nil:
		return fmt.Errorf("checking the index: %w", err)
	case !slices.ContainsFunc(docs, func(o doc) bool { return reflect.DeepEqual(o, d) }):
		return fmt.Errorf("the index lacks %v", d.key())
	case slices.ContainsFunc(docs, func(o doc) bool { return o.Group != d.Group }):
		return fmt.Errorf("the index has a stale entry under %s", d.Group)
	}
	return nil
}
