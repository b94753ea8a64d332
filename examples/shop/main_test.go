package main

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dynabolt/dynabolt"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	require.Equal(t, `Eve registers with Ada's address: the e-mail address is taken
Ada's orders since 10 March:
  #4 on 11 Mar by customer#ada: 30.00
  #6 on 20 Mar by customer#ada: 7.25
Orders to GB, page 1:
  #6 on 20 Mar by customer#ada: 7.25
  #5 on 12 Mar by customer#alan: 15.75
  #4 on 11 Mar by customer#ada: 30.00
Orders to GB, page 2:
  #3 on 5 Mar by customer#alan: 4.80
  #1 on 2 Mar by customer#ada: 12.50
`, out.String())
}

func shopWithAda(t *testing.T) *shop {
	t.Helper()
	db := dynabolt.OpenMemory()
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	s, err := openShop(t.Context(), db)
	require.NoError(t, err)
	require.NoError(t, s.register(t.Context(), "ada", "ada@example.com", "GB"))
	return s
}

func TestFailedRegistrationClaimsNoAddress(t *testing.T) {
	s := shopWithAda(t)
	require.ErrorIs(t, s.register(t.Context(), "ada", "new@example.com", "GB"), dynabolt.ErrConditionFailed)
	require.NoError(t, s.register(t.Context(), "alan", "new@example.com", "GB"))
}

func TestOrderNumbersHaveNoGapsOrRepeats(t *testing.T) {
	s, ctx := shopWithAda(t), t.Context()
	var buyers sync.WaitGroup
	for range 5 {
		buyers.Go(func() { assert.NoError(t, s.place(ctx, "ada", march(1), 100)) })
		buyers.Go(func() { assert.ErrorIs(t, s.place(ctx, "nobody", march(1), 100), dynabolt.ErrNotFound) })
	}
	buyers.Wait()

	var numbers []int
	for order, err := range s.since("ada", march(1)).All(ctx) {
		require.NoError(t, err)
		numbers = append(numbers, order.Number)
	}
	require.ElementsMatch(t, []int{1, 2, 3, 4, 5}, numbers)
}
