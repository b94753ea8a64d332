package store

import "math"

// When writes come faster than the disk takes them, each stage sets the pace of the one
// before it, a segment at a time: a merge that of a checkpoint, and a checkpoint that of
// the writers. So all writers wait a little, instead of some for a whole checkpoint.

// paceWriters bounds the buffers, now that a checkpoint has passed some of the frozen bytes,
// if there are any.
func (d *disk) paceWriters(passed int64) {
	const paced = 0.75 // of the room; writers may take the rest at once
	// The active buffers never take all, or nothing would be left once they are frozen.
	kept := d.BufferSize / 8 * 3
	frozen := d.frozen.Load()
	room := max(0, d.BufferSize-max(frozen, kept))
	unwritten := float64(max(0, frozen-passed)) / float64(max(1, frozen))
	d.bound.Store(frozen + room - int64(paced*unwritten*float64(room)))
	d.room.send()
}

// unpaced is a leeway that holds no checkpoint up.
const unpaced = math.MaxInt64

// paceCheckpoints sets the weight that a checkpoint may add before it waits for steps.
func (m *merger) paceCheckpoints(leeway int64) {
	m.leeway.Store(leeway)
	m.stepped.send()
}

// awaitSteps holds up a checkpoint that has added some weight, for a step of merging for
// each 3% of the live weight by which that is beyond its leeway. The steps are limited, so
// that a long merge does not stop it.
func (m *merger) awaitSteps(added int64) {
	const mostSteps = 8
	perStep := weigh(m.disk.file.Load().Live()) * 3 / 100
	for steps := range int64(mostSteps) {
		stepped := m.stepped.subscribe()
		if added-steps*perStep <= m.leeway.Load() {
			return
		}
		<-stepped
	}
}
