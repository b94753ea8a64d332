//go:build !unix || aix || solaris

package store

import "os"

// abandon lets go of a file on which bbolt panicked.
func abandon(f *os.File) { _ = f.Close() }
