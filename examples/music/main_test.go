package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	require.Equal(t, `Played over 50 times:
  Björk: Electronic (40), Pop (25)
  Miles Davis: Jazz (88)
  Nina Simone: Jazz (50), Soul (1)
Favourite genre: Jazz, with 138 plays, led by Miles Davis
Never played: Erik Satie, Sun Ra
`, out.String())
}
