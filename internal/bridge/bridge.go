// Package bridge lets the project's other packages reach what a *dynabolt.DB
// keeps out of its public API. The root package sets each function as it
// initialises; it cannot be imported here, which is why they take any.
package bridge

import (
	"github.com/dynabolt/dynabolt/internal/op"
	"github.com/dynabolt/dynabolt/internal/store"
)

var (
	// Backend returns the backend of a *dynabolt.DB.
	Backend func(db any) op.Backend
	// Store returns the store under a *dynabolt.DB.
	Store func(db any) *store.Store
	// WithFS returns the dynabolt.Option that changes the disk through files.
	WithFS func(files store.FS) any
)
