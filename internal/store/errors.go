package store

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// The errors that the store's own errors wrap.
var (
	ErrClosed         = errors.New("the database is closed")
	ErrReadOnly       = errors.New("the database is read-only")
	ErrLocked         = errors.New("the file is open in another process, or already in this one")
	ErrFormat         = errors.New("not a database that this version can open")
	ErrCorrupt        = errors.New("the database is damaged")
	ErrFailed         = errors.New("writes are refused until the database is reopened")
	ErrUnknownOutcome = errors.New("the write may or may not have been stored")
	ErrDropped        = errors.New("the space was dropped")
)

func corruptf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

// guard runs fn, which touches the file's pages. A damaged page causes a panic
// or a fault, and guard turns either into an error.
func guard(fn func() error) (err error) {
	defer func(old bool) {
		debug.SetPanicOnFault(old)
		r := recover()
		if damage, ok := r.(error); ok && errors.Is(damage, ErrCorrupt) {
			err = damage
		} else if r != nil {
			err = corruptf("a page is unreadable: %v", r)
		}
	}(debug.SetPanicOnFault(true))
	return fn()
}
