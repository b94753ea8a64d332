package dynabolt

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"

	"github.com/dynabolt/dynabolt/internal/backend"
	"github.com/dynabolt/dynabolt/internal/core"
	"github.com/dynabolt/dynabolt/internal/mapping"
	"github.com/dynabolt/dynabolt/internal/store"
)

// DB is a database: a set of tables, in memory, in a file or, from package
// awssdk, on a DynamoDB endpoint.
type DB core.DB

func (db *DB) core() *core.DB { return (*core.DB)(db) }

func (db *DB) backend() backend.Backend { return db.core().Backend() }

// Open opens the database in a file, and creates it if the file is missing or empty.
// One DB at a time can have a file open; another gets [ErrLocked].
//
// From its first write until Close, a database keeps its log in two more files,
// named after the first with -log0 and -log1. After a crash Open recovers from
// them, so move or copy them along with it.
func Open(path string, options ...Option) (*DB, error) {
	if path == "" {
		return nil, newError("open", invalidf("the path is empty"))
	}
	db, err := core.Open(path, core.Options(options))
	if cause, ok := err.(*fs.PathError); ok && filepath.Base(cause.Path) == filepath.Base(path) { //nolint:errorlint // only a bare one says nothing more
		err = cause.Err
	}
	if err != nil {
		return nil, newError("open "+path, err)
	}
	return (*DB)(db), nil
}

// OpenMemory returns an empty database that lives in memory. It cannot fail:
// an invalid option is reported by every call on the database.
func OpenMemory(options ...Option) *DB {
	return (*DB)(core.OpenMemory(core.Options(options)))
}

// usable reports why no call can use db.
func (db *DB) usable() error { return db.core().Err() }

// store returns the store, for a call that a database on an endpoint cannot answer.
func (db *DB) store() (*store.Store, error) {
	if err := db.usable(); err != nil {
		return nil, err
	}
	return db.backend().Store()
}

// manage runs a change to a table's definition, which no transaction can hold.
func (db *DB) manage(ctx context.Context, operation, table string, change func() error) error {
	err := cmp.Or(db.core().CheckSchemaChange(ctx), db.usable(), mapping.CheckTableName(table))
	if err == nil {
		err = change()
	}
	return tableError(operation, table, err)
}

// alter is manage for an edit of the table's schema.
func (db *DB) alter(ctx context.Context, operation, table string, edit func(*backend.Schema) error) error {
	return db.manage(ctx, operation, table, func() error { return db.backend().UpdateTable(ctx, table, edit) })
}

// Close stops the triggers, waits for the calls in flight and makes later ones
// return [ErrClosed]. A database on disk is left as one file. Closing again does
// nothing.
func (db *DB) Close() error { return newError("close", db.core().Close()) }

// Stats describes an open database. In memory, only Tables and Triggers are set, and
// on an endpoint only Cache.
type Stats struct {
	FileBytes int64 // the length of the main file
	LogBytes  int64 // the length of the log's two files

	// A checkpoint starts when LogUsed or BufferUsed is half of BufferSize. Neither
	// goes far past all of it: writers that outrun checkpoints are slowed well before.
	LogUsed, BufferUsed, BufferSize int64
	Checkpoints                     int64 // since Open

	// Each checkpoint adds a sorted run to the file, and merges keep them few.
	Runs   int
	Merges int64 // since Open

	// Failure is nil unless the disk has failed, the database's files are no longer at
	// their paths, or another has taken its archive over. It then wraps [ErrFailed] and the cause.
	Failure error

	Archive *ArchiveStats // nil without one
	Cache   *CacheStats   // nil without one

	Tables   map[string]TableStats // by name
	Triggers []TriggerStats
}

// CacheStats describes the cache of a database on an endpoint: see awssdk.WithCache.
type CacheStats struct {
	// Each eventually consistent read of an item or of a query's page is a hit or a miss.
	// One that shares another's request is a hit.
	Hits, Misses int64
	Evictions    int64 // of entries, for want of room

	Bytes, MaxBytes int64

	// Streams has, by table, each stream that the cache follows: nil while it can be read,
	// and otherwise the last error.
	Streams map[string]error
}

// TableStats describes a table.
type TableStats struct {
	Usage                     // apart from the indexes
	Indexes  map[string]Usage // by name
	Replicas []Replica        // in other regions, in order
}

// Usage is the size of a table or index, and the traffic on it.
type Usage struct {
	Items     int64
	Bytes     int64     // the sum of [Item.Size]
	Capacity  Capacity  // since Open
	Throttled Throttles // since Open; those of a local index are its table's
}

// Stats returns the database's sizes and counters. Its cost does not grow with
// the data and it stops no writer, so it suits polling. Its figures may straddle
// a write in flight. On an endpoint with no cache, it is [errors.ErrUnsupported].
func (db *DB) Stats(ctx context.Context) (Stats, error) {
	if inside := db.core(); inside.Err() == nil && inside.CacheStats() != nil {
		cache, err := inside.CacheStats()()
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return Stats{}, newError("stats", err)
		}
		return Stats{Cache: new(CacheStats(cache))}, nil
	}
	s, err := db.store()
	if err != nil {
		return Stats{}, newError("stats", err)
	}
	disk, err := s.Stats()
	if s.Closed() {
		err = ErrClosed
	}
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return Stats{}, newError("stats", err)
	}
	stats := Stats{
		FileBytes: disk.FileBytes, LogBytes: disk.LogBytes,
		LogUsed: disk.LogUsed, BufferUsed: disk.BufferBytes, BufferSize: disk.BufferSize,
		Checkpoints: disk.Checkpoints, Runs: disk.Runs, Merges: disk.Merges,
		Failure: disk.Failure, Tables: map[string]TableStats{},
	}
	if tie := db.core().Archive(); tie != nil {
		stats.Archive = new(ArchiveStats(tie.Stats()))
	}
	usages, err := db.backend().Usage()
	if err != nil {
		return Stats{}, newError("stats", err)
	}
	for resource, u := range usages {
		table, usage := stats.Tables[resource.Table], Usage{u.Items, u.Bytes, Capacity(u.Used), Throttles(u.Throttled)}
		if table.Indexes == nil {
			table.Indexes = map[string]Usage{}
		}
		if resource.Index == "" {
			table.Usage, table.Replicas = usage, raiseReplicas(u.Replicas)
		} else {
			table.Indexes[resource.Index] = usage
		}
		stats.Tables[resource.Table] = table
	}
	if stats.Triggers, err = db.triggerStats(ctx); err != nil && stats.Failure == nil {
		return Stats{}, newError("stats", err) // a failed disk must not hide its own report
	}
	return stats, nil
}
