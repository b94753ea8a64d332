package archivetest

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dynabolt/dynabolt"
	"github.com/dynabolt/dynabolt/internal/backend"
	"github.com/dynabolt/dynabolt/internal/core"
	"github.com/dynabolt/dynabolt/internal/testing/dbtest"
)

func requireFollows(s *site, standby *dynabolt.DB) {
	s.Helper()
	s.sync()
	require.NoError(s, standby.SyncArchive(s.Context()))
	require.Equal(s, s.contents(), contents(s.T, standby))
}

// leaveGap has the primary do something that the archive misses.
func (s *site) leaveGap(meanwhile func()) {
	s.close()
	s.use(dbtest.Open(s, s.path, s.options...))
	meanwhile()
	s.close()
	s.open()
}

// audit reads the accounts in transactions until it is stopped, and requires each to balance.
func audit(t *testing.T, db *dynabolt.DB) (stop func()) {
	table := accountsOf(t, db)
	var stopped atomic.Bool
	var auditor sync.WaitGroup
	auditor.Go(func() {
		for !stopped.Load() {
			var sum int
			err := db.Transact(t.Context(), func(ctx context.Context) error {
				sum = 0
				for a, err := range table.Index("by-branch").Scan().All(ctx) {
					if err != nil {
						return err
					}
					sum += a.Balance
				}
				return nil
			})
			if err != nil || sum != 0 {
				t.Errorf("the balances sum to %d: %v", sum, err)
				return
			}
		}
	})
	return func() {
		stopped.Store(true)
		auditor.Wait()
	}
}

func TestAStandbyFollowsEverythingAndShowsOnlyWholeTransactions(t *testing.T) {
	each(t, func(s *site) {
		path := dbtest.Path(s)
		for range 2 {
			standby := s.standby(path)
			stop := audit(s.T, standby)
			for round := range 8 {
				s.redefine()
				s.work(20)
				switch round {
				case 3, 6:
					s.leaveGap(func() {
						s.work(5)
						require.NoError(s, s.db.CreateIndex(s.Context(), "accounts", dbtest.GlobalOn(fmt.Sprint("extra", s.random.Uint32()), "Branch")))
					})
				case 5:
					require.NoError(s, standby.Compact(s.Context()))
				}
				requireFollows(s, standby)
			}
			stop()
			require.Equal(s, int64(2), statsOf(s.T, standby).Gaps)
			require.NoError(s, standby.Close())
			require.Equal(s, s.contents(), s.contentsOf(path))
			s.work(3)
		}
	}, small)
}

// The base copy that ends a gap begins while Open is still at work.
func TestAStandbyKeepsEmptyTablesAcrossAGap(t *testing.T) {
	s := inFolder(t, dynabolt.NoSync())
	const tables = 200
	for i := range tables {
		dbtest.Table[account](t, s.db, fmt.Sprint("empty", i), dynabolt.WithStream(dynabolt.StreamNewAndOld))
	}
	s.sync()
	standby := s.standby(dbtest.Path(t))
	s.leaveGap(func() { s.work(1) })
	s.sync()
	require.NoError(t, standby.SyncArchive(t.Context()))
	first := account{Name: "first", Branch: "b"}
	for i := range tables {
		require.NoError(t, dbtest.Table[account](t, s.db, fmt.Sprint("empty", i)).Put(t.Context(), first))
	}
	s.sync()
	require.NoError(t, standby.SyncArchive(t.Context()))
	for i := range tables {
		require.Equal(t, []account{first}, dbtest.All(t, dbtest.Table[account](t, standby, fmt.Sprint("empty", i)).Scan()))
	}
}

func TestATransactionOnAStandbyNeverStraddlesAChange(t *testing.T) {
	for name, runs := range map[string]int{"records": 1, "base": 2} {
		t.Run(name, func(t *testing.T) {
			s := inFolder(t)
			standby := s.standby(dbtest.Path(t))
			table, ran := accountsOf(t, standby), 0
			var sum int
			require.NoError(t, standby.Transact(t.Context(), func(ctx context.Context) error {
				sum = 0
				ran++
				for i := range accounts {
					a, err := table.Get(ctx, dynabolt.KeyOf(fmt.Sprint(secret, i)))
					require.NoError(t, err)
					sum += a.Balance
					if ran > 1 || i != accounts/2 {
						continue
					}
					s.work(20)
					if name == "base" {
						s.leaveGap(func() { s.work(20) })
					}
					requireFollows(s, standby)
				}
				return nil
			}))
			require.Zero(t, sum)
			require.Equal(t, runs, ran)
		})
	}
}

func TestATransactionOnAStandbySeesItsMomentOfALargeItem(t *testing.T) {
	s := inFolder(t)
	large := account{Name: "large", Branch: "far", Note: strings.Repeat("n", 50_000)}
	require.NoError(t, s.table.Put(t.Context(), large))
	s.sync()
	standby := s.standby(dbtest.Path(t))
	far := accountsOf(t, standby).Index("by-branch").Query("far")
	require.NoError(t, standby.Transact(t.Context(), func(ctx context.Context) error {
		for range 2 {
			found, err := far.First(ctx)
			require.NoError(t, err)
			require.Equal(t, large, found)
			require.NoError(t, s.table.Delete(t.Context(), dynabolt.KeyOf(large.Name)))
			requireFollows(s, standby)
		}
		return nil
	}))
}

func TestAStandbysStreamWakesItsReaderAcrossAGap(t *testing.T) {
	inBubble(t, func(s *site) {
		next, stop := iter.Pull2(accountsOf(s.T, s.standby(dbtest.Path(s))).Changes(s.Context(), dynabolt.Oldest))
		defer stop()
		for range accounts {
			_, err, _ := next()
			require.NoError(s, err)
		}
		put := func() { require.NoError(s, s.table.Put(s.Context(), account{Name: time.Now().String(), Branch: "b"})) }
		for _, write := range []func(){put, func() { s.leaveGap(put) }, put} {
			want := time.Now().String()
			write()
			change, err, _ := next()
			require.NoError(s, err)
			require.Equal(s, want, change.New.Name)
		}
	})
}

func TestAStandbyRefusesWritesAndOtherUses(t *testing.T) {
	s := inFolder(t)
	path := dbtest.Path(t)
	standby := s.standby(path)
	table := accountsOf(t, standby)
	dbtest.Refused(t, table.Put(t.Context(), account{Name: "a", Branch: "b"}), dynabolt.ErrReadOnly, "standby")
	require.ErrorIs(t, standby.DeleteTable(t.Context(), "accounts"), dynabolt.ErrReadOnly)
	_, err := table.StartTrigger(t.Context(), dynabolt.Trigger[account]{})
	require.ErrorIs(t, err, dynabolt.ErrReadOnly)
	require.NoError(t, standby.Close())
	require.ErrorIs(t, standby.Promote(t.Context()), dynabolt.ErrClosed)
	s.requireRefused(path, "is a standby")

	reopen := func(path string, archive dynabolt.Archive, phrase string) {
		_, err := dynabolt.OpenStandby(t.Context(), path, archive)
		require.ErrorContains(t, err, phrase)
	}
	reopen(path, inFolder(t).archive, "not the one")
	reopen(dbtest.Path(t), dynabolt.Folder(t.TempDir()), "no archive")
	s.close()
	reopen(s.path, s.archive, "not a standby")
	s.path = path
	s.withoutArchive(1)
	reopen(path, s.archive, "has been written to")
}

func TestAStandbyServesThroughAnOutageAndSaysSo(t *testing.T) {
	inBubble(t, func(s *site) {
		path, link := dbtest.Path(s), &faulty{Archive: s.archive}
		require.NoError(s, s.standby(path).Close())
		want := s.contents()
		s.work(1)

		link.down.Store(true)
		standby, err := dynabolt.OpenStandby(s.Context(), path, link)
		require.NoError(s, err)
		defer standby.Close() //nolint:errcheck // a failure shows in the test
		time.Sleep(time.Minute)
		require.Equal(s, want, contents(s.T, standby))
		stats := statsOf(s.T, standby)
		require.ErrorIs(s, stats.Err, errDown)
		require.Equal(s, time.Minute, stats.Lag)
		require.ErrorIs(s, standby.Promote(s.Context()), errDown)

		link.down.Store(false)
		time.Sleep(6 * time.Second)
		require.Equal(s, s.contents(), contents(s.T, standby))
		require.NoError(s, statsOf(s.T, standby).Err)
	})
}

func TestAStandbyThatRetentionHasOvertakenLoadsABase(t *testing.T) {
	s := inFolder(t, dynabolt.WithArchiveRetention(time.Hour))
	path := dbtest.Path(t)
	require.NoError(t, s.standby(path).Close())
	for range 4 {
		s.clock.Advance(2 * time.Hour)
		s.work(1)
		s.close()
		s.open()
	}
	standby := s.standby(path)
	requireFollows(s, standby)
	require.Equal(t, int64(1), statsOf(t, standby).Bases)
}

func TestPromotionFencesThePrimaryAndTriggersGoOn(t *testing.T) {
	each(t, func(s *site) {
		var handled []dynabolt.Position
		handle := func(s *site) {
			trigger, err := s.table.StartTrigger(s.Context(), dynabolt.Trigger[account]{
				Name: "audit", Handle: func(_ context.Context, changes []dynabolt.Change[account]) error {
					for _, c := range changes {
						handled = append(handled, c.Position)
					}
					return nil
				},
			})
			require.NoError(s, err)
			require.NoError(s, trigger.CatchUp(s.Context()))
			trigger.Stop()
		}
		successor := *s
		successor.path = dbtest.Path(s)
		successor.use(s.standby(successor.path))
		third := s.standby(dbtest.Path(s))
		handle(s)
		before, want := s.work(5), s.contents()
		s.sync()

		require.NoError(s, successor.db.Promote(s.Context()))
		require.NoError(s, successor.db.Promote(s.Context()))
		require.Equal(s, want, successor.contents())
		require.False(s, statsOf(s.T, successor.db).Standby)
		s.requireFenced()

		successor.work(60)
		handle(&successor)
		require.Len(s, handled, accounts+2*5+2*60)
		require.Len(s, slices.Compact(slices.Sorted(slices.Values(handled))), len(handled))
		successor.requireLevel()
		successor.crash()
		successor.open()
		successor.requireLevel()
		requireFollows(&successor, third)
		require.Len(s, s.window(), 1)
		require.Equal(s, want, s.restored(before))
	}, small)
}

func TestPromotionInAGapKeepsWhatTheStandbyHas(t *testing.T) {
	inBubble(t, func(s *site) {
		successor := *s
		successor.use(s.standby(dbtest.Path(s)))
		want := s.contents()
		s.refuseCreating("part/")
		s.leaveGap(func() { s.work(5) })
		s.work(5)
		require.ErrorIs(s, s.db.SyncArchive(s.Context()), errDown)
		require.ErrorContains(s, successor.db.SyncArchive(s.Context()), "waiting for a new base copy")

		require.NoError(s, successor.db.Promote(s.Context()))
		require.Equal(s, want, successor.contents())
		successor.work(1)
		successor.requireLevel()
		require.Len(s, s.window(), 2)
	})
}

func TestPromotionResumesAnIndexAndExpiry(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		// Each record is an entry, so the archive can be cut in the middle of a backfill.
		tiny := dynabolt.Option(core.LocalOption("tiny", true, nil, func(c *core.Config) { c.Archive.ObjectBytes = 1 }))
		s := inFolder(t, tiny)
		dbtest.Seed(t, dbtest.Table[dynabolt.Item](t, s.db, "sessions", dynabolt.WithKey(dynabolt.StringKey("id")), dynabolt.WithExpiry("ttl")),
			map[string]any{"id": "a", "ttl": time.Now().Add(time.Minute).Unix()})
		require.NoError(t, s.db.CreateIndex(t.Context(), "accounts", dbtest.GlobalOn("late", "Branch")))
		s.close()
		for _, name := range s.names("log/")[:30] {
			require.NoError(t, s.archive.Delete(t.Context(), name))
		}

		s.options = nil
		s.use(s.standby(dbtest.Path(t)))
		_, err := (*core.DB)(s.db).Backend().Read(t.Context(), &backend.Range{Table: "accounts", Index: "late"})
		require.ErrorIs(t, err, dynabolt.ErrIndexBuilding)
		require.NoError(t, s.db.Promote(t.Context()))
		require.NoError(t, s.db.AwaitIndex(t.Context(), "accounts", "late"))
		require.Len(t, dbtest.All(t, s.table.Index("late").Scan()), accounts)
		time.Sleep(2 * time.Minute)
		require.Zero(t, dbtest.Describe(t, s.db, "sessions").Items)
		s.requireLevel()
	})
}

func TestANewStandbyThatCannotCatchUpIsNotOpened(t *testing.T) {
	s := inFolder(t)
	for range 2 {
		s.work(1)
		s.sync()
	}
	unreadable, link := s.names("log/")[1], &faulty{Archive: s.archive}
	link.setFail(func(_, name string) (before, _ error) {
		if name == unreadable {
			return errDown, nil
		}
		return nil, nil
	})
	path := dbtest.Path(t)
	_, err := dynabolt.OpenStandby(t.Context(), path, link)
	require.ErrorIs(t, err, errDown)
	require.NoFileExists(t, path)
}

func TestRestartingAPrimaryAsAStandbyLosesNothing(t *testing.T) {
	s := inFolder(t)
	s.crash()
	_, err := dynabolt.OpenStandby(t.Context(), s.path, s.archive)
	dbtest.Refused(t, err, dynabolt.ErrInvalid, "open it with its archive")
	s.open()
	s.requireLevel()
	require.Len(t, s.window(), 1)
}
