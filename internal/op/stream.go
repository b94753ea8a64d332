package op

import (
	"math"
	"time"

	"github.com/dynabolt/dynabolt/internal/attr"
)

// Stream is the definition of a table's stream. The zero Stream is none.
type Stream struct {
	View      StreamView    `json:"view"`
	Retention time.Duration `json:"retention,omitempty"` // zero means DefaultRetention
	// Started is set by the backend. Clearing it starts a new stream in place
	// of the old.
	Started time.Time `json:"started"`
	// A Stopped stream takes no more records, and can still be read.
	Stopped bool `json:"stopped,omitempty"`
}

// DefaultRetention is how long DynamoDB keeps a stream's records.
const DefaultRetention = 24 * time.Hour

// StreamView says what a record holds. Its numbers are part of the file format.
type StreamView uint8

// The views. Each includes ViewKeys.
const (
	ViewKeys StreamView = 1
	ViewNew             = ViewKeys | 2
	ViewOld             = ViewKeys | 4
	ViewBoth            = ViewNew | ViewOld
)

// Shows reports whether v includes other.
func (v StreamView) Shows(other StreamView) bool { return v&other == other }

// Sequence is a place in a stream: just after the record with that number. The
// records of a stream are numbered without gaps, and above those of any stream
// started before it.
type Sequence uint64

// The two ends of a stream.
const (
	Oldest Sequence = 0
	Latest Sequence = math.MaxUint64
)

// Changes asks for a stream's next records.
type Changes struct {
	Table string
	After Sequence
	Limit int  // of records, which also stop at PageBytes; 0 only finds the place
	Wait  bool // blocks until there is a record, or the stream stops
}

// ChangePage is the answer to Changes.
type ChangePage struct {
	Changes []Change
	Next    Sequence // where to go on from; never Oldest or Latest
	End     Sequence // of the newest record in the stream
	Stopped bool     // the stream ends at End for good
}

// ChangeKind is what happened to an item. Its numbers are part of the file format.
type ChangeKind uint8

// The kinds of change.
const (
	Insert ChangeKind = iota + 1
	Modify
	Remove
)

// Change is one record of a stream.
type Change struct {
	Sequence Sequence
	Time     time.Time
	Kind     ChangeKind
	Expired  bool // it is a Remove, because the item's time ran out
	View     StreamView
	Key      attr.Item
	Old, New attr.Item // zero if absent or not in the view
}

// A stream keeps the records that one of its readers has yet to get, however
// old they are, if that reader's place is stored in the table Bookmarks,
// whose partition key is the name of the stream's table.
const (
	Bookmarks = SystemPrefix + "bookmarks"

	BookmarkSequence = "sequence" // a number
)
