package main

import (
	"bytes"
	"path/filepath"

	"go.etcd.io/bbolt"
)

var boltBucket = []byte("docs")

type boltEngine struct {
	db     *bbolt.DB
	writes committer[kvTx]
}

func openBolt(dir string, _ shape) (store, error) {
	// The free list is rebuilt on opening, so not syncing it loses nothing.
	db, err := bbolt.Open(filepath.Join(dir, "bbolt.db"), 0o600,
		&bbolt.Options{NoFreelistSync: true, FreelistType: bbolt.FreelistMapType, NoStatistics: true})
	if err != nil {
		return nil, err
	}
	e := &boltEngine{db: db}
	e.writes.transact = func(fn func(kvTx) error) error {
		return db.Update(func(tx *bbolt.Tx) error { return fn(boltTx{tx.Bucket(boltBucket)}) })
	}
	return newKVStore(e), db.Update(func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucketIfNotExists(boltBucket)
		return err
	})
}

func (e *boltEngine) read(fn func(kvTx) error) error {
	return e.db.View(func(tx *bbolt.Tx) error { return fn(boltTx{tx.Bucket(boltBucket)}) })
}

func (e *boltEngine) write(_ []key, fn func(kvTx) error) error { return e.writes.do(fn) }

func (e *boltEngine) close() error { return e.db.Close() }

type boltTx struct{ bucket *bbolt.Bucket }

func (tx boltTx) get(k []byte, fn func([]byte) error) error {
	if v := tx.bucket.Get(k); v != nil {
		return fn(v)
	}
	return errAbsent
}

func (tx boltTx) walk(prefix, from []byte, fn func(k, v []byte) error) (err error) {
	c := tx.bucket.Cursor()
	for k, v := c.Seek(from); err == nil && bytes.HasPrefix(k, prefix); k, v = c.Next() {
		err = fn(k, v)
	}
	return err
}

func (tx boltTx) set(k, v []byte) error { return tx.bucket.Put(k, v) }

func (tx boltTx) remove(k []byte) error { return tx.bucket.Delete(k) }
