// Package store keeps records in two tiers, this instance's memory and the fleet's Redis, and grants the lease that
// lets one instance fetch for all. It does not judge whether a record may be used.
package store

import (
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"forecache/policy"
	"forecache/store/journal"
)

// Kind says what a record stands for.
type Kind uint8

// The kinds of record. All but Answer are notes about a key, and have no head or body.
const (
	Answer    Kind = iota // an answer of the origin's
	Variants              // the answers vary, and each is under the key of its variant
	Unshared              // the last answer could not be shared, so requests should not wait for each other
	Admission             // the origin has lately accepted a caller

	kinds = iota
)

// Record is what is known under one key. Once stored, what it says does not change. Its bookkeeping does, and so do
// the forms in which it holds its body.
type Record struct {
	Kind   Kind
	Public bool          // requests with any credentials may have it
	Reason policy.Reason // why an Unshared is one
	Status int
	policy.Freshness
	Stamp journal.Stamp // where the journal stood when the fetch began
	Head  Head
	Names []policy.Name
	Vary  policy.Vary // of a Variants

	bodies   atomic.Pointer[Bodies]
	changing sync.Mutex // held to replace the bodies, and for keys
	keys     []string   // under which memory has taken it
	sends    atomic.Uint32

	failures atomic.Int32
	nextTry  atomic.Int64
}

// Bodies returns the body of an Answer, and nil for a note.
func (r *Record) Bodies() *Bodies { return r.bodies.Load() }

// SetBodies gives an Answer its body. Once the record is stored, only the Store may, and only in another form.
func (r *Record) SetBodies(b *Bodies) { r.bodies.Store(b) }

// A record's refreshes are this far apart at least, and after failures up to longestBackoff.
const (
	shortestBackoff = 500 * time.Millisecond
	longestBackoff  = 4 * time.Second
)

// TryRefresh reports whether it is the caller's turn to refresh the record.
func (r *Record) TryRefresh(now policy.Instant) bool {
	next := r.nextTry.Load()
	return int64(now) >= next && r.nextTry.CompareAndSwap(next, int64(now.Add(r.backoff())))
}

// RefreshFailed puts off the next refresh.
func (r *Record) RefreshFailed(now policy.Instant) {
	r.failures.Add(1)
	r.nextTry.Store(int64(now.Add(r.backoff())))
}

// Failing reports whether a refresh of the record has failed.
func (r *Record) Failing() bool { return r.failures.Load() > 0 }

// BackingOff reports whether a refresh has failed and it is too soon for another.
func (r *Record) BackingOff(now policy.Instant) bool {
	return r.Failing() && int64(now) < r.nextTry.Load()
}

func (r *Record) backoff() time.Duration {
	return min(shortestBackoff<<min(max(r.failures.Load()-1, 0), 8), longestBackoff)
}

// Supersedes reports whether r is known to be newer than other. Clocks differ between instances, so the journal
// has to agree.
func (r *Record) Supersedes(other *Record) bool {
	return r.Requested > other.Requested && r.Stamp.Began.NoEarlierThan(other.Stamp.Began)
}

// Size is about how many bytes of memory the record takes.
func (r *Record) Size() int {
	size := int(unsafe.Sizeof(*r)) + len(r.Head.lines) + len(r.Head.ETag) + cap(r.Names)*int(unsafe.Sizeof(policy.Name(0)))
	if b := r.Bodies(); b != nil {
		size += int(unsafe.Sizeof(*b)) + b.size()
	}
	for _, name := range r.Vary {
		size += len(name) + int(unsafe.Sizeof(name))
	}
	return size
}
