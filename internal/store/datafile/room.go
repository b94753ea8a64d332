package datafile

import (
	"github.com/dynabolt/dynabolt/internal/store/kv"
	"github.com/dynabolt/dynabolt/internal/store/run"
)

// Live counts the entries in the runs that are not hidden, deleted or dropped.
func (f *File) Live() kv.Tally { return *f.live.Load() }

// addLive adds a space's tally to Live, or with a sign of -1 takes it away.
func addLive(live *kv.Tally, space Space, sign int64) {
	live.Count += sign * space.Count
	live.Size += sign * space.Size
}

// slack is how much more than it needs the file grows by.
func (f *File) slack() int {
	const share, most = 32, 16 << 20
	if !f.Roomy {
		return 0
	}
	return int(min(f.length/share, most, max(0, f.reserved-f.length-2*run.SegmentSize)))
}

// Room returns how many bytes can surely be added: those that are reserved beyond the
// file's end, and most of those that are free within it.
func (f *File) Room() int64 { return f.room.Load() }

// Ballast returns the room that the file needs to merge its runs and to lend some to a
// log. Keeping it lets the user of a full disk delete things.
func (f *File) Ballast() int64 { return f.ballast.Load() }

// lent is the part of the ballast that is for a log.
const lent = 1 << 20

// LendBallast gives that part back to the file system, or as much of it as lies beyond
// the file's end. It keeps the room for some bytes that are yet to be written.
func (f *File) LendBallast(owed int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	kept := f.unreserve(max(f.Ballast(), f.reserved-f.length))
	f.unreserve(kept - max(0, min(lent, kept, f.Room()-owed)))
}

// ReserveBallast reserves the whole ballast beyond the file's end, from where it can be lent.
func (f *File) ReserveBallast() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.reserveTo(f.length + f.Ballast())
}

// Trim gives back all the room that Reserve has taken but the ballast.
func (f *File) Trim() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reserved > 0 {
		f.unreserve(f.Ballast())
	}
}

func (f *File) countRoom() {
	const least, most = 2 * lent, 16 << 20
	f.ballast.Store(min(least+f.segmentBytes/2, most))

	const bookkeeping = 16 // pages
	free := f.length - f.segmentBytes - f.length/64 - bookkeeping*f.pageSize
	f.room.Store(max(0, f.reserved-f.length) + max(0, free)*3/4)
}

// Reserve raises Room to at least some bytes, or fails for lack of them. It takes more
// if it can, so that it is needed less often.
func (f *File) Reserve(bytes int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	lacking := bytes - f.Room()
	if lacking <= 0 || f.closed {
		return nil
	}
	length := max(f.reserved, f.length) + lacking
	var err error
	for _, length := range [...]int64{length + bytes/2, length} {
		if err = f.reserveTo(length); err == nil {
			break
		}
	}
	return err
}

func (f *File) reserveTo(length int64) error {
	if length <= f.reserved {
		return nil
	}
	if err := f.bolt.FS.Reserve(f.bolt.Handle, length); err != nil {
		return err
	}
	f.reserved = length
	f.countRoom()
	return nil
}

// unreserve gives back all the room beyond the file's last page but some bytes, or as
// many of those as the disk has. It returns how many it has kept.
func (f *File) unreserve(keep int64) int64 {
	_ = f.bolt.Handle.Truncate(f.length) // a failure only leaves the room as it was
	for keep > 0 && f.bolt.FS.Reserve(f.bolt.Handle, f.length+keep) != nil {
		keep = max(0, keep-lent/16)
	}
	f.reserved = f.length + keep
	f.countRoom()
	return keep
}
