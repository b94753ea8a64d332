package main

import (
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func requireAnswers(t *testing.T, dbPath, jsonPath string) {
	t.Helper()
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, dbPath, jsonPath))
	require.Equal(t, `Movies: 6
From 2013: 4
From 2013, beginning with "The ": 2
Rated 8.5 or more: 3
The best of 2013:
  The Last Partition (8.5), by Ida Hash
  Theory of Keys (9), by Ann Index
`, out.String())
}

func TestInMemory(t *testing.T) { requireAnswers(t, "", "testdata/movies.json") }

func TestReopenedFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "movies.db")
	require.ErrorIs(t, run(t.Context(), io.Discard, path, ""), fs.ErrNotExist)
	requireAnswers(t, path, "testdata/movies.json")
	requireAnswers(t, path, "")
}
