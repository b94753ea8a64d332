package filetest

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dynabolt/dynabolt/internal/testing/dbtest"
)

// indexSpecimen has the kinds of entry that format 1 lacked: sketches, codes and references.
const indexSpecimen = "format2-indexes"

type passage struct {
	ID        int       `dynabolt:"partition"`
	Book      string    `dynabolt:"by-book:partition,similar:filter"`
	Embedding []float32 `dynabolt:"similar:cosine=40"`
	Text      string
}

func specimenPassages() (passages []passage) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 8 {
		p := passage{ID: i, Book: "book", Text: strings.Repeat("text", i*2000)}
		for range 40 {
			p.Embedding = append(p.Embedding, float32(random.Uint64()%100)-50)
		}
		passages = append(passages, p)
	}
	return passages
}

func TestIndexSpecimen(t *testing.T) {
	requireLittleEndian(t)
	passages := specimenPassages()
	if *rewriteSpecimen == indexSpecimen {
		path := dbtest.Path(t)
		db := dbtest.Open(t, path)
		require.NoError(t, viewOf[passage](t, db, "passages").PutMany(t.Context(), passages))
		require.NoError(t, db.Close())
		packSpecimen(t, indexSpecimen, os.DirFS(filepath.Dir(path)))
	}
	path, _ := unpackSpecimen(t, indexSpecimen)
	db := dbtest.Open(t, path)
	require.NoError(t, errOf(db.Check(t.Context())))
	table := viewOf[passage](t, db, "passages")
	assert.ElementsMatch(t, passages, mustAll(t, table.Index("by-book").Query("book")))
	for _, p := range passages {
		matches, err := table.Index("similar").Nearest(p.Embedding).Filter("Book = ?", "book").Top(t.Context(), 1)
		require.NoError(t, err)
		assert.Equal(t, p.ID, matches[0].Item.ID)
	}
}
