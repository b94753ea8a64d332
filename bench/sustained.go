package main

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dynabolt/dynabolt"
)

// A span is a stretch of the clock.
type span struct{ start, end time.Duration }

func (a span) overlaps(b span) bool { return a.start < b.end && b.start < a.end }

// sustainedPut writes for long enough that deferred work has to be paid for.
func sustainedPut(s *session) error {
	// A checkpoint is due at half the buffer. A document is there twice, once for
	// the index, with about 150 bytes of key and bookkeeping.
	quota := int64(s.Checkpoints * dynabolt.DefaultBufferSize / 2 / (2 * (s.Size + 150)))
	var log *checkpointLog
	if d, ok := s.store.(*dynaboltStore); ok && s.Checkpoints > 0 {
		log = d.log
	}

	var (
		stop   atomic.Bool
		writes atomic.Int64
	)
	workers, put, start := s.newWorkers(manyWriters), s.putAny(3*firstCount), clock()
	each, err := repeat(workers, &stop, func(w *worker) error {
		began := clock()
		err := put(w)
		now, n := clock(), writes.Add(1)
		w.spans = append(w.spans, span{began, now})
		switch {
		case log == nil:
			if n >= quota && now-start >= s.Time || now-start >= 10*s.Time {
				stop.Store(true)
			}
		case n < quota || n%manyWriters != 0:
		case len(log.since(start)) >= s.Checkpoints:
			stop.Store(true)
		case n > 20*quota:
			return errors.New("too few checkpoints were logged")
		}
		return err
	})
	if err != nil {
		return err
	}

	during := []span{{start, clock()}}
	if log != nil {
		during = log.since(start)
	}
	var latencies []time.Duration
	for i := range workers {
		for _, write := range workers[i].spans {
			if slices.ContainsFunc(during, write.overlaps) {
				latencies = append(latencies, write.end-write.start)
			}
		}
	}
	if len(latencies) == 0 {
		return errors.New("no write overlapped a checkpoint")
	}
	slices.Sort(latencies)
	s.record("", microseconds, each)
	s.record("p99 latency", "ms", micros(latencies[len(latencies)*99/100])/1000)
	s.record("longest latency", "ms", micros(latencies[len(latencies)-1])/1000)
	return nil
}
