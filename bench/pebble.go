package main

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// Pebble has no transactions, so its writers lock their documents' stripes.
// They unlock before the sync, which lets those of one key share it.
type pebbleEngine struct {
	db      *pebble.DB
	seed    maphash.Seed
	stripes [1024]sync.Mutex
}

// quietPebble logs only errors.
type quietPebble struct{ pebble.Logger }

func (quietPebble) Infof(string, ...any) {}

func openPebble(dir string, _ shape) (store, error) {
	options := &pebble.Options{
		CacheSize:                   cacheSize,
		MemTableSize:                64 << 20,
		MemTableStopWritesThreshold: 4,
		L0StopWritesThreshold:       1000,
		LBaseMaxBytes:               512 << 20,
		FormatMajorVersion:          pebble.FormatNewest,
		Logger:                      quietPebble{pebble.DefaultLogger},
	}
	for i := range options.Levels {
		options.Levels[i].FilterPolicy = bloom.FilterPolicy(10)
		options.Levels[i].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	}
	db, err := pebble.Open(dir, options)
	return newKVStore(&pebbleEngine{db: db, seed: maphash.MakeSeed()}), err
}

func (e *pebbleEngine) read(fn func(kvTx) error) error { return fn(pebbleTx{db: e.db}) }

func (e *pebbleEngine) write(docs []key, fn func(kvTx) error) error {
	batch := e.db.NewBatch()
	err := e.apply(batch, docs, fn)
	if err == nil {
		err = batch.SyncWait()
	}
	return errors.Join(err, batch.Close())
}

func (e *pebbleEngine) apply(batch *pebble.Batch, docs []key, fn func(kvTx) error) error {
	stripes := make([]uint64, len(docs))
	for i, k := range docs {
		stripes[i] = maphash.Comparable(e.seed, k) % uint64(len(e.stripes))
	}
	slices.Sort(stripes)
	for _, i := range slices.Compact(stripes) {
		e.stripes[i].Lock()
		defer e.stripes[i].Unlock()
	}
	if err := fn(pebbleTx{e.db, batch}); err != nil {
		return err
	}
	return e.db.ApplyNoSyncWait(batch, pebble.Sync)
}

func (e *pebbleEngine) compact() error {
	return e.db.Compact(context.Background(), []byte{0}, []byte{0xff}, true)
}

func (e *pebbleEngine) close() error { return e.db.Close() }

type pebbleTx struct {
	db    *pebble.DB
	batch *pebble.Batch
}

func (tx pebbleTx) get(k []byte, fn func([]byte) error) error {
	v, closer, err := tx.db.Get(k)
	if errors.Is(err, pebble.ErrNotFound) {
		return errAbsent
	} else if err != nil {
		return err
	}
	return errors.Join(fn(v), closer.Close())
}

func (tx pebbleTx) walk(prefix, from []byte, fn func(k, v []byte) error) error {
	end := slices.Clone(prefix)
	end[len(end)-1]++
	it, err := tx.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: end})
	if err != nil {
		return err
	}
	for ok := it.First(); ok && err == nil; ok = it.Next() {
		var v []byte
		if v, err = it.ValueAndErr(); err == nil {
			err = fn(it.Key(), v)
		}
	}
	return errors.Join(err, it.Close())
}

func (tx pebbleTx) set(k, v []byte) error { return tx.batch.Set(k, v, nil) }

func (tx pebbleTx) remove(k []byte) error { return tx.batch.Delete(k, nil) }
