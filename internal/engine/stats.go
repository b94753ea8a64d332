package engine

import (
	"github.com/dynabolt/dynabolt/internal/op"
)

// Usage is the size of a table or index, and the capacity used on it since the
// store was opened.
type Usage struct {
	op.Size
	Used op.Units
}

// Usage returns that of every table and index. It takes no lock, so its figures
// are not of one moment.
func (e *Engine) Usage() map[op.Resource]Usage {
	all := map[op.Resource]Usage{}
	for name, t := range *e.tables.Load() {
		if t.Schema.System {
			continue
		}
		for _, ix := range append([]*index{t.primary}, t.indexes[:len(t.Schema.Indexes)]...) {
			reads, writes := ix.space.Counted()
			all[op.Resource{Table: name, Index: ix.Name}] = Usage{ix.size(), op.Units{Read: halves(reads).units(), Write: halves(writes).units()}}
		}
	}
	return all
}
