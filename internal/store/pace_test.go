package store

import (
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

// A slowDisk is slower than any writer. While it has a store, it commits only once that
// store's writer has to wait.
type slowDisk struct {
	unsynced
	of      atomic.Pointer[disk]
	commits atomic.Int64
}

func (s *slowDisk) Commit(tx *bbolt.Tx) error {
	for d := s.of.Load(); d != nil && !d.full() && len(d.reserving) == 0; d = s.of.Load() {
		runtime.Gosched()
	}
	s.commits.Add(1)
	return s.unsynced.Commit(tx)
}

func TestAWriterThatOutrunsTheDiskIsPaced(t *testing.T) {
	const keys, size = 1000, 10_000
	slow, options := new(slowDisk), small
	options.BufferSize, options.SegmentSize, options.FS = 4<<20, 64<<10-64, slow
	s, err := Open(filepath.Join(t.TempDir(), "db"), options)
	require.NoError(t, err)
	random, value := rand.New(rand.NewPCG(3, 3)), strings.Repeat("v", size)
	for i := range keys {
		setEntry(t, s.Space(1, true), scattered(i), value)
	}

	slow.of.Store(s.disk)
	var waits int64
	for range 6 * keys {
		before := slow.commits.Load()
		setEntry(t, s.Space(1, true), scattered(random.IntN(keys)), value)
		waits += min(1, slow.commits.Load()-before)
	}
	slow.of.Store(nil)
	stats := statsOf(t, s)
	assert.Greater(t, stats.Merges, int64(3))
	assert.Greater(t, waits, 10*stats.Checkpoints, "it waits a little at a time")
	assert.Less(t, stats.FileBytes, int64(2*keys*size))
	require.NoError(t, s.Close())
}
