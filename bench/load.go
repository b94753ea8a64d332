package main

import (
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"time"
)

func openAndPut(s *session) error {
	d, checked := s.data.doc(0), false
	return s.measure(1, func(*worker) error {
		fresh, err := s.contender.open(s.Dir, s.shape)
		if err != nil {
			return err
		}
		if err = fresh.put(d); err == nil && !checked {
			checked, err = true, checkIndex(fresh, d) // in the warm-up
		}
		return errors.Join(err, fresh.close())
	})
}

func loadSingly(s *session) error {
	return s.load(func(docs []doc) error {
		return forEach(docs, func(d *doc) error { return s.store.put(*d) })
	})
}

func loadInBatches(s *session) error { return s.load(s.store.putMany) }

// load stores every document, in random order, and times all but their making.
func (s *session) load(put func([]doc) error) error {
	var elapsed time.Duration
	for numbers := range slices.Chunk(newRandom(s.seeds>>32).Perm(s.Items), batchSize) {
		docs := make([]doc, len(numbers))
		for n, i := range numbers {
			docs[n] = s.data.ownDoc(i)
		}
		start := clock()
		if err := put(docs); err != nil {
			return err
		}
		elapsed += clock() - start
	}
	s.record("", microseconds, micros(elapsed)/float64(s.Items))
	return nil
}

// reopen leaves a store on disk with nothing buffered and its caches warm.
func (s *session) reopen() (err error) {
	// Twice, because only reopening flushes Badger's last writes for compaction,
	// and deletes Pebble's spare logs.
	for range 2 {
		if c, ok := s.store.(compacter); ok {
			if err := c.compact(); err != nil {
				return err
			}
		}
		if err := s.store.close(); err != nil {
			return err
		}
		if s.fileBytes, err = sizeOf(s.Dir); err != nil {
			return err
		}
		if err := s.open(); err != nil {
			return err
		}
	}
	// Between them, the index keys lead to every document.
	var w worker
	for group := range s.data.groups() {
		if err := s.readGroup(&w, group); err != nil {
			return err
		}
	}
	return s.readScore(&w, 0)
}

func sizeOf(dir string) (size int64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	})
	return size, err
}

func liveHeap() uint64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func heapPerItem(s *session) error {
	s.record("", "bytes", float64(max(liveHeap(), s.emptyHeap)-s.emptyHeap)/float64(s.Items))
	return nil
}

func filePerItem(s *session) error {
	s.record("", "bytes", float64(s.fileBytes)/float64(s.Items))
	return nil
}
