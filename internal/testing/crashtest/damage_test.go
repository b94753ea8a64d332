package crashtest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dynabolt/dynabolt"
	"github.com/dynabolt/dynabolt/internal/core"
	"github.com/dynabolt/dynabolt/internal/store/boltfile"
)

// A note has a long key, so that a few fill a segment, and their descriptors a tree.
type note struct {
	Book string `dynamodbav:"book" dynabolt:"partition"`
	Line string `dynamodbav:"line" dynabolt:"sort"`
	Tag  int    `dynamodbav:"tag"  dynabolt:"by-tag:partition"`
	Text string `dynamodbav:"text"`
}

const (
	notesTable = "notes"
	noteCount  = 48
)

func noteAt(i, version int) note {
	n := note{"book", fmt.Sprintf("%03d%s", i, strings.Repeat("-", 500)), i % 3, fmt.Sprint("version ", version)}
	if i%20 == 7 {
		n.Text += strings.Repeat(".", 5000<<(i/20)) // up to what the index only refers to
	}
	return n
}

func (n note) key() dynabolt.Key { return dynabolt.KeyOf(n.Book, n.Line) }

// A specimen is a database to damage, with the notes that it holds.
type specimen struct {
	mode           mode
	closed, killed files
	notes          map[string]note
}

// newSpecimen writes each note several times, so that free pages hold older
// versions. When it is killed, its last few writes are only in the log.
func newSpecimen(t *testing.T, m mode) specimen {
	ctx, dir, s := t.Context(), t.TempDir(), specimen{mode: m, notes: map[string]note{}}
	d := newDisk(dir, image{}, func(call, image) error { return nil })
	db, err := dynabolt.Open(filepath.Join(dir, dbName), withFS(d), m.option())
	require.NoError(t, err)
	table, err := dynabolt.OpenTable[note](ctx, db, notesTable)
	require.NoError(t, err)
	for version, count := range []int{noteCount, noteCount, 5} {
		require.NoError(t, (*core.DB)(db).Store().Checkpoint())
		for i := range count {
			n := noteAt(i, version)
			require.NoError(t, table.Put(ctx, n))
			s.notes[n.Line] = n
		}
	}
	require.NoError(t, table.Put(ctx, note{Book: lastWrite, Line: lastWrite}))
	require.NoError(t, table.Delete(ctx, dynabolt.KeyOf(lastWrite, lastWrite)))
	d.mu.Lock() // a merge may be going on
	s.killed = d.image.afterKill()
	d.mu.Unlock()
	require.NoError(t, db.Close())
	s.closed = readFiles(t, dir)
	return s
}

// lastWrite is the key of a note that the specimen's last two writes put and
// delete. Damage to the last looks like a torn write, and so takes it back.
const lastWrite = "last write"

// with returns the files with one of them changed.
func (f files) with(name string, change func(data []byte) []byte) files {
	f = maps.Clone(f)
	f[name] = change(slices.Clone(f[name]))
	return f
}

func flip(at int, bits byte) func([]byte) []byte {
	return func(data []byte) []byte {
		data[at] ^= bits
		return data
	}
}

// An examination uses a damaged database. Each answer must be right, or else an
// error that says the database is damaged.
type examination struct {
	notes   map[string]note
	mode    mode
	noticed bool
	wrong   error
}

func (e *examination) ok(err error) bool {
	if errors.Is(err, dynabolt.ErrCorrupt) || errors.Is(err, dynabolt.ErrFormat) {
		e.noticed = true
	} else if e.wrong == nil {
		e.wrong = err
	}
	return err == nil
}

func (e *examination) expect(right bool, what string) {
	if !right {
		e.ok(fmt.Errorf("%s gave a wrong answer", what))
	}
}

func (e *examination) use(ctx context.Context, dir string, option dynabolt.Option, fn func(*dynabolt.DB, *dynabolt.Table[note])) {
	db, err := dynabolt.Open(filepath.Join(dir, dbName), withFS(hasty{}), e.mode.option(), option)
	if !e.ok(err) {
		return
	}
	_, err = db.DescribeTable(ctx, notesTable)
	if e.ok(err) {
		if table, err := dynabolt.OpenTable[note](ctx, db, notesTable); e.ok(err) {
			fn(db, table)
		}
	}
	e.ok(db.Close())
}

func (e *examination) read(ctx context.Context, table *dynabolt.Table[note]) {
	var all []note
	for i := range noteCount + 4 {
		want, exists := e.notes[noteAt(i, 0).Line]
		if got, err := table.Get(ctx, noteAt(i, 0).key()); e.ok(unless(dynabolt.ErrNotFound, err)) {
			e.expect(got == want, "Get")
		}
		if exists {
			all = append(all, want)
		}
	}
	walk := func(what string, q dynabolt.Query[note], want []note) {
		for got, err := range q.All(ctx) {
			if !e.ok(err) {
				return
			}
			if got.Book != lastWrite {
				e.expect(len(want) > 0 && got == want[0], what)
				want = want[min(1, len(want)):]
			}
		}
		e.expect(len(want) == 0, what)
	}
	walk("Scan", table.Scan(), all)
	walk("a query of the index", table.Index("by-tag").Query(1), slices.DeleteFunc(slices.Clone(all), func(n note) bool { return n.Tag != 1 }))
	slices.Reverse(all)
	walk("a descending query", table.Query("book").Descending(), all)
}

// write changes enough to start a merge.
func (e *examination) write(ctx context.Context, table *dynabolt.Table[note], from int) {
	for i := range 14 {
		n := noteAt((from+i)%(noteCount+4), 9)
		if i < 9 && e.ok(table.Delete(ctx, n.key())) {
			delete(e.notes, n.Line)
		} else if i >= 9 && e.ok(table.Put(ctx, n)) {
			e.notes[n.Line] = n
		}
	}
}

// examine reads a damaged database, changes it, reads it again and deletes its
// table. It reports whether the damage came to light.
func (s specimen) examine(t *testing.T, damaged files, round int, format string, args ...any) bool {
	ctx, e := t.Context(), &examination{mode: s.mode, notes: maps.Clone(s.notes)}
	err := damaged.visit(t, func(dir string) error {
		read := func(_ *dynabolt.DB, table *dynabolt.Table[note]) { e.read(ctx, table) }
		e.use(ctx, dir, dynabolt.ReadOnly(), read)
		e.use(ctx, dir, dynabolt.Option{}, func(_ *dynabolt.DB, table *dynabolt.Table[note]) { e.write(ctx, table, round) })
		e.use(ctx, dir, dynabolt.ReadOnly(), read)
		e.use(ctx, dir, dynabolt.Option{}, func(db *dynabolt.DB, _ *dynabolt.Table[note]) { e.ok(db.DeleteTable(ctx, notesTable)) })
		return e.wrong
	})
	require.NoErrorf(t, err, format, args...)
	return e.noticed
}

// An edit is one piece of damage to a specimen's file.
type edit struct {
	name  string
	at    int
	bytes []byte
}

// try examines n of the edits, one at a time. Most land in free pages, so it goes on
// until one has been noticed.
func (s specimen) try(t *testing.T, f files, edits []edit, n int) {
	random, tried, noticed := newRandom(4), 0, 0
	random.Shuffle(len(edits), func(i, j int) { edits[i], edits[j] = edits[j], edits[i] })
	for ; tried < len(edits) && (tried < n || noticed == 0); tried++ {
		e := edits[tried]
		damaged := f.with(e.name, func(data []byte) []byte { return write{e.at, e.bytes}.over(data) })
		if s.examine(t, damaged, tried, "%x at byte %d of %s, in page %d", e.bytes, e.at%pageSize, e.name, e.at/pageSize) {
			noticed++
		}
	}
	t.Logf("%d of %d edits tried: %d noticed, the rest harmless", tried, len(edits), noticed)
	require.Positive(t, noticed)
}

const pageSize = boltfile.PageSize

// bbolt's kinds of page.
const (
	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
)

// eachPage calls fn with the offset, kind and count of each page, free or not.
func eachPage(file []byte, fn func(at, kind, count int)) {
	for at := 2 * pageSize; at < len(file); at += pageSize {
		if binary.NativeEndian.Uint64(file[at:]) == uint64(at/pageSize) {
			fn(at, int(binary.NativeEndian.Uint16(file[at+8:])), int(binary.NativeEndian.Uint16(file[at+10:])))
		}
	}
}

func TestUndamagedSpecimen(t *testing.T) { eachMode(t, testUndamagedSpecimen) }

func testUndamagedSpecimen(t *testing.T, m mode) {
	s := newSpecimen(t, m)
	require.False(t, s.examine(t, s.closed, 0, "closed"))
	require.False(t, s.examine(t, s.killed, 0, "killed"))
}

func TestFlippedBytes(t *testing.T) { eachMode(t, testFlippedBytes) }

func testFlippedBytes(t *testing.T, m mode) {
	s, random := newSpecimen(t, m), newRandom(5)
	for name, f := range map[string]files{"closed": s.closed, "killed": s.killed} {
		t.Run(name, func(t *testing.T) {
			var edits []edit
			for _, name := range slices.Sorted(maps.Keys(f)) {
				for at, b := range f[name] {
					if b != 0 || at%16 == 0 { // most zeros are unused
						edits = append(edits, edit{name, at, []byte{b ^ byte(1+random.IntN(255))}})
					}
				}
			}
			s.try(t, f, edits, scale(40, 2000))
		})
	}
}

// Page structure is a small share of the bytes, and has no checksum.
func TestDamagedStructure(t *testing.T) { eachMode(t, testDamagedStructure) }

func testDamagedStructure(t *testing.T, m mode) {
	s := newSpecimen(t, m)
	file, edits := s.closed[dbName], map[string][]edit{}
	flipBits := func(kind string, from, to int) {
		for at := from; at < to; at++ {
			for bit := range 8 {
				edits[kind] = append(edits[kind], edit{dbName, at, []byte{file[at] ^ 1<<bit}})
			}
		}
	}
	point := func(kind string, at int) {
		for id := range len(file)/pageSize + 1 {
			edits[kind] = append(edits[kind], edit{dbName, at, binary.NativeEndian.AppendUint64(nil, uint64(id))})
		}
	}
	eachPage(file, func(at, kind, count int) {
		flipBits("page headers", at+8, at+16)
		for _, n := range []int{0, 1, count - 1, count + 1, 0xFFFF} {
			edits["counts"] = append(edits["counts"], edit{dbName, at + 10, binary.NativeEndian.AppendUint16(nil, uint16(n))})
		}
		if kind == freelistPage {
			flipBits("free pages", at+8, at+16+8*count)
			return
		}
		flipBits("elements", at+16, at+16+16*count)
		for i := range count {
			element := at + 16 + 16*i
			word := func(n int) int { return int(binary.NativeEndian.Uint32(file[element+4*n:])) }
			if kind == branchPage {
				point("children", element+8)
				edits["cycles"] = append(edits["cycles"], edit{dbName, element + 8, file[at:][:8]})
				flipBits("branch keys", element+word(0), element+word(0)+min(16, word(1)))
			} else if kind == leafPage && word(0) == 1 {
				point("roots", element+word(1)+word(2))
				flipBits("buckets", element+word(1), element+word(1)+word(2)+min(64, word(3)))
			}
		}
	})
	for kind, edits := range edits {
		t.Run(kind, func(t *testing.T) { s.try(t, s.closed, edits, scale(30, 1000)) })
	}
}
