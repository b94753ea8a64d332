package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dynabolt/dynabolt/internal/store/vfs"
)

// A write starts only when there is room for it in the buffers and on the disk.
//
// Room on the disk is reserved ahead, for the log and for the checkpoint of all that
// is buffered. So a full disk refuses a write before anything is in doubt, and recovery
// needs no room that it does not have. Beyond that the file keeps a ballast, which only
// writes that free room may use, with the merges that they lead to.

const (
	// margin is the room allowed for what is not counted, such as padding and headers.
	margin = 128 << 10
	// mutationOverhead is the most that a mutation takes beyond its key and value, in the
	// log or in a run.
	mutationOverhead = 48
)

// A need is what a write asks of the disk.
type need struct {
	bytes int64 // 0 until they are known
	frees bool  // see [Write.Frees]
}

// errNeedsRoom starts a write again, now that its size is known.
var errNeedsRoom = errors.New("the write needs more room than is reserved")

// admit returns once a write may start.
func (d *disk) admit(ctx context.Context, n need) error {
	if d.logging.Load() && d.refusal() == nil && !d.full() && d.reserved(n) {
		return nil
	}
	if d.following.Load() {
		return errFollowing
	}
	if err := d.awaitBuffers(ctx); err != nil {
		return err
	}
	return d.reserve(ctx, n)
}

// awaitBuffers returns once the buffers and the log are not full. Writers take turns at it.
func (d *disk) awaitBuffers(ctx context.Context) error {
	if err := d.line.take(ctx); err != nil {
		return err
	}
	defer d.line.Unlock()
	for {
		room := d.room.subscribe()
		if err := cmp.Or(d.writable(), d.refusal()); err != nil {
			return err
		}
		if err := d.startLog(); err != nil || !d.full() {
			return err
		}
		d.checkpointDue.send()
		select {
		case <-room:
		case <-d.stop:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// full reports whether writers must wait for a checkpoint.
func (d *disk) full() bool {
	return d.buffered.Load() >= d.bound.Load() || d.log.Used() >= d.BufferSize
}

// needsCheckpoint reports whether the active buffers or the log are half full, or else
// replace so much of a small file that it would otherwise double.
func (d *disk) needsCheckpoint() bool {
	if replacing := d.replacing.Load(); replacing >= d.BufferSize/16 {
		if _, live := d.merger.dead(); replacing >= live/3 {
			return true
		}
	}
	return max(d.buffered.Load()-d.frozen.Load(), d.log.Used()) >= (d.BufferSize+1)/2
}

// grow accounts for the growth of the buffers, and the part of it that replaces entries.
func (d *disk) grow(bytes, replacing int64) {
	if replacing != 0 {
		d.replacing.Add(replacing)
	}
	d.buffered.Add(bytes)
	if len(d.checkpointDue) == 0 && d.needsCheckpoint() {
		d.checkpointDue.send()
	}
}

// unlogged returns the room that the log must have for a write to start.
func (d *disk) unlogged(n need) int64 { return d.promised.Load() + n.bytes + margin }

// wanted returns the room that the file must have for a write to start.
func (d *disk) wanted(n need) int64 {
	bytes := d.unlogged(n) + d.buffered.Load()
	if !n.frees {
		bytes += d.file.Load().Ballast()
	}
	return bytes
}

// reserved reports whether the disk is known to have room for a write.
func (d *disk) reserved(n need) bool {
	return d.log.Room() >= d.unlogged(n) && d.file.Load().Room() >= d.wanted(n)
}

// reserve makes reserved true. If the disk is full, it empties the buffers and the
// log and merges away what has been deleted, before it gives up.
func (d *disk) reserve(ctx context.Context, n need) (err error) {
	if !n.frees {
		defer func() { d.diskFull.Store(vfs.IsFull(err)) }()
	}
	if d.reserved(n) {
		return nil
	}
	if err := d.reserving.take(ctx); err != nil {
		return err
	}
	defer d.reserving.Unlock()
	if err := d.writable(); err != nil {
		return err
	}
	forFile := func() error { return d.file.Load().Reserve(d.wanted(n)) }
	forLog := func() error { return d.log.Reserve(d.FS, d.unlogged(n)) }
	try := func() error { return cmp.Or(forFile(), forLog()) }
	if try() == nil {
		return nil
	}
	if d.log.Used() > 0 {
		if err := d.store.Checkpoint(); err != nil {
			return err
		}
	}
	if try() == nil {
		return nil
	}
	if err := d.merger.reclaim(ctx); err != nil {
		return err
	}
	if err = forFile(); err == nil { // the ballast is not lent to a write that is refused anyway
		err = cmp.Or(d.withBallast(forLog), forFile())
	}
	if err != nil {
		return fmt.Errorf("nothing was written; deleting items or tables makes room: %w", err)
	}
	return nil
}

// withBallast runs what needs a little room for the log. If the disk is full, it
// gives up some of the file's ballast and tries again.
func (d *disk) withBallast(fn func() error) error {
	err := fn()
	if !vfs.IsFull(err) {
		return err
	}
	d.file.Load().LendBallast(d.buffered.Load())
	return fn()
}
