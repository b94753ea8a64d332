//go:build unix && !aix && !solaris

package store

import (
	"os"
	"syscall"
)

// abandon lets go of a file on which bbolt panicked. Its memory map is out of
// reach and would keep the lock past Close.
func abandon(f *os.File) {
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
	_ = f.Close()
}
