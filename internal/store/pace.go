package store

import "math"

// When writes come faster than the disk takes them, each stage sets the pace of the one
// before it: a merge that of a checkpoint, and a checkpoint that of the writers. So
// every writer waits a little, and none for a whole checkpoint or merge.

// paceWriters bounds the buffers, now that a checkpoint has passed some of the frozen bytes,
// if there are any. Writers may take a quarter of their room at once, and the rest as it goes on.
func (d *disk) paceWriters(passed int64) {
	frozen := d.frozen.Load()
	kept := d.BufferSize / 8 * 3 // for the writers during the next checkpoint
	room := d.BufferSize - max(frozen, kept)
	ahead := float64(max(0, frozen-passed)) / float64(max(1, frozen))
	d.bound.Store(frozen + room - int64(0.75*ahead*float64(max(0, room))))
	d.room.send()
}

// noMerge is the leeway while no merge is under way.
const noMerge = math.MaxInt64

// paceCheckpoints sets the weight that a checkpoint may add before it waits for steps.
func (m *merger) paceCheckpoints(leeway int64) {
	m.leeway.Store(leeway)
	m.stepped.send()
}

// awaitSteps holds up a checkpoint that has added some weight, for more steps the further
// that is beyond its leeway. Even so, a long merge does not stop it.
func (m *merger) awaitSteps(added int64) {
	const mostSteps = 8
	perStep := weigh(m.disk.file.Load().Live()) / 32
	for steps := range int64(mostSteps) {
		stepped := m.stepped.subscribe()
		if added-steps*perStep <= m.leeway.Load() {
			return
		}
		<-stepped
	}
}
