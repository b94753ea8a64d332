package main

import "github.com/hashicorp/go-memdb"

type memdbStore struct {
	db *memdb.MemDB
	modifier
}

// memdbIndexer spares go-memdb the reflection of its own indexers. An argument
// is a key already encoded.
type memdbIndexer func(*doc) []byte

var _ memdb.SingleIndexer = memdbIndexer(nil)

func (ix memdbIndexer) FromObject(d any) (bool, []byte, error) { return true, ix(d.(*doc)), nil }

func (memdbIndexer) FromArgs(args ...any) ([]byte, error) { return args[0].([]byte), nil }

func openMemdb(string, shape) (store, error) {
	db, err := memdb.NewMemDB(&memdb.DBSchema{Tables: map[string]*memdb.TableSchema{"docs": {
		Name: "docs",
		Indexes: map[string]*memdb.IndexSchema{
			"id":    {Name: "id", Unique: true, Indexer: memdbIndexer(func(d *doc) []byte { return docKey(d.key()) })},
			"group": {Name: "group", Indexer: memdbIndexer(func(d *doc) []byte { return encodeKey('i', d.Group) })},
		},
	}}})
	s := &memdbStore{db: db}
	s.modifier = s.modify
	return s, err
}

func memdbGet(tx *memdb.Txn, k key) (doc, error) {
	found, err := tx.First("docs", "id", docKey(k))
	if err != nil {
		return doc{}, err
	} else if found == nil {
		return doc{}, errAbsent
	}
	return *found.(*doc), nil
}

func (s *memdbStore) get(k key) (doc, error) { return memdbGet(s.db.Txn(false), k) }

func (s *memdbStore) query(dst []doc, from key, limit int) ([]doc, error) {
	it, err := s.db.Txn(false).LowerBound("docs", "id", docKey(from))
	if err != nil {
		return nil, err
	}
	for range limit {
		d, ok := it.Next().(*doc)
		if !ok || d.PK != from.PK {
			break
		}
		dst = append(dst, *d)
	}
	return dst, nil
}

func (s *memdbStore) queryIndex(dst []doc, group string) ([]doc, error) {
	return s.collect(dst, func(*doc) bool { return true }, "group", encodeKey('i', group))
}

func (s *memdbStore) scan(dst []doc, score int) ([]doc, error) {
	return s.collect(dst, func(d *doc) bool { return d.Score == score }, "id")
}

func (s *memdbStore) collect(dst []doc, keep func(*doc) bool, index string, args ...any) ([]doc, error) {
	it, err := s.db.Txn(false).Get("docs", index, args...)
	if err != nil {
		return nil, err
	}
	for found := it.Next(); found != nil; found = it.Next() {
		if d := found.(*doc); keep(d) {
			dst = append(dst, *d)
		}
	}
	return dst, nil
}

func (s *memdbStore) write(fn func(tx *memdb.Txn, insert func(*doc) error) error) error {
	tx := s.db.Txn(true)
	defer tx.Abort()
	if err := fn(tx, func(d *doc) error { return tx.Insert("docs", d) }); err != nil {
		return err
	}
	tx.Commit()
	return nil
}

func (s *memdbStore) put(d doc) error { return s.putMany([]doc{d}) }

func (s *memdbStore) putMany(docs []doc) error {
	return s.write(func(_ *memdb.Txn, insert func(*doc) error) error { return forEach(docs, insert) })
}

func (s *memdbStore) modify(keys []key, change func([]doc) error) error {
	return s.write(func(tx *memdb.Txn, insert func(*doc) error) error {
		return readModifyWrite(keys, func(k key) (doc, error) { return memdbGet(tx, k) }, change, insert)
	})
}

func (*memdbStore) close() error { return nil }
