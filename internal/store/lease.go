package store

import (
	"runtime"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"
)

// leases lends bbolt read transactions, which are costly to begin, to one
// goroutine at a time.
//
// An open transaction blocks a commit that must remap the file, and does not
// see the commit. So all are ended before each commit, and those begun during
// it are ended on release.
type leases struct {
	db         *bbolt.DB
	all        []lease
	recent     sync.Pool // hints that keep a lease on one core; all owns them
	next       atomic.Uint32
	committing atomic.Bool
}

type lease struct {
	mu    sync.Mutex
	owner *leases
	tx    *bbolt.Tx // nil until needed
	pages *pages    // of tx
	keep  bool
	trees map[SpaceID]*tree
	_     [80]byte // keeps leases on separate cache lines
}

func (ls *leases) init(db *bbolt.DB) {
	ls.db = db
	ls.all = make([]lease, 4*runtime.GOMAXPROCS(0)) // some will be waiting on page faults
	for i := range ls.all {
		ls.all[i].owner = ls
		ls.all[i].trees = map[SpaceID]*tree{}
	}
}

func (ls *leases) acquire() *lease {
	l, _ := ls.recent.Get().(*lease)
	for range ls.all {
		if l != nil && l.mu.TryLock() {
			return l
		}
		l = &ls.all[ls.next.Add(1)%uint32(len(ls.all))]
	}
	l.mu.Lock()
	return l
}

func (ls *leases) release(l *lease) {
	if !l.keep {
		l.end()
	}
	l.mu.Unlock()
	ls.recent.Put(l)
}

// suspend ends every transaction, and has none kept until resume.
func (ls *leases) suspend() {
	ls.committing.Store(true)
	for i := range ls.all {
		l := &ls.all[i]
		l.mu.Lock()
		l.end()
		l.mu.Unlock()
	}
}

func (ls *leases) resume() { ls.committing.Store(false) }

func (l *lease) end() {
	if l.tx != nil {
		_ = l.tx.Rollback() // fails only on a transaction that has already ended
		l.tx, l.pages = nil, nil
		clear(l.trees)
	}
}

// read runs fn with a cursor on a space, if the file has that space.
func (l *lease) read(id SpaceID, fn func(cursor) error) error {
	return guard(func() error {
		if l.tx == nil {
			l.keep = !l.owner.committing.Load()
			tx, err := l.owner.db.Begin(false)
			if err != nil {
				return err
			}
			l.tx = tx
		}
		t, ok := l.trees[id]
		if !ok {
			if l.pages == nil {
				l.pages = pagesOf(l.tx)
			}
			t = l.pages.bucket(bucketName(id))
			l.trees[id] = t
		}
		if t == nil {
			return nil
		}
		return fn(cursor{t, id})
	})
}
