package main

import (
	"cmp"
	"runtime"
	"sync"
)

// A committer gives group commit to a peer that has one writer at a time. The
// writes that arrive during one transaction make up the next. It sets no timer,
// unlike bbolt's Batch, so a lone writer pays nothing for it.
type committer[Tx any] struct {
	transact func(func(Tx) error) error

	mu      sync.Mutex
	queue   []*queuedWrite[Tx]
	leading bool
}

type queuedWrite[Tx any] struct {
	fn   func(Tx) error
	err  error
	lead chan bool // receives false when the write is done, or true to lead
}

// do runs fn in a shared transaction, which fn's error does not roll back.
func (c *committer[Tx]) do(fn func(Tx) error) error {
	w := &queuedWrite[Tx]{fn: fn, lead: make(chan bool, 1)}
	c.mu.Lock()
	c.queue = append(c.queue, w)
	follow := c.leading
	c.leading = true
	c.mu.Unlock()
	if follow {
		if !<-w.lead {
			return w.err
		}
		runtime.Gosched() // lets the last group's writers join this one
	}
	c.commitQueue()
	return w.err
}

func (c *committer[Tx]) commitQueue() {
	c.mu.Lock()
	group := c.queue
	c.queue = nil
	c.mu.Unlock()

	err := c.transact(func(tx Tx) error {
		for _, w := range group {
			w.err = w.fn(tx)
		}
		return nil
	})
	for _, w := range group {
		w.err = cmp.Or(err, w.err)
		w.lead <- false
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leading = len(c.queue) > 0; c.leading {
		c.queue[0].lead <- true
	}
}
