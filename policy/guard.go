package policy

import (
	"net/http"
	"time"
)

// Guard holds a route's settings for stopping made-up IDs.
type Guard struct {
	Mode            GuardMode
	Param           string    // the pattern's parameter that holds the ID; never empty
	Source          *IDSource // nil: IDs are only learned
	CreatedID       string    // a gjson path into the answer to a create
	Allow           []string
	FalsePositives  float64
	ProbesPerSecond int
}

// DefaultGuard returns a guard with every setting at its default, and no parameter.
func DefaultGuard() Guard {
	return Guard{Mode: Probe, CreatedID: "id", FalsePositives: 0.0001, ProbesPerSecond: 20}
}

// GuardMode says what happens to an ID that the filter lacks.
type GuardMode string

// The values of the guard.mode setting.
const (
	Probe  GuardMode = "probe"
	Strict GuardMode = "strict"
)

// IDSource says where the list of real IDs comes from. Exactly one of URL and File is set, and at most one of
// Next, Cursor, Page and Offset.
type IDSource struct {
	URL    string // a path and query on the route's origin, or an absolute URL
	File   string
	IDs    string // a gjson path
	Next   string // a gjson path
	Cursor *CursorPaging
	Page   *NumberPaging
	Offset *NumberPaging
	Header http.Header
	Every  time.Duration
}

// CursorPaging sends the value at the gjson path From in the query parameter Param.
type CursorPaging struct{ From, Param string }

// NumberPaging counts pages or rows, from Start, in the query parameter Param.
type NumberPaging struct {
	Param string
	Start int
}
