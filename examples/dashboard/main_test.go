package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	require.Equal(t, `Three orders
  north: 2 for $20.00
  south: 1 for $4.50
One moves south
  north: 1 for $12.00
  south: 2 for $12.50
One is cancelled
  north: 1 for $12.00
  south: 1 for $8.00
`, out.String())
}
