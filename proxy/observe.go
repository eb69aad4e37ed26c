package proxy

import (
	"time"

	"forecache/policy"
)

// Observer is told what happens on one route. Its methods are called from many goroutines, on the path of every
// hit, and what they are given is valid only until they return.
type Observer interface {
	Answered(*Event)
	Fetched(*Fetch)
}

// Event describes a request that has been answered.
type Event struct {
	Request   *policy.Request
	RequestID string // empty on a hit, unless Options.EchoRequestID is set
	Outcome   policy.Outcome
	// Cause is why a Miss or Collapsed request found no record to use: Cold, Expired, Purged or ClientRefresh.
	Cause   policy.Reason
	Status  int
	Bytes   int64 // of the body
	Start   time.Time
	Elapsed time.Duration
}

// Fetch describes a call to the origin, whether or not a client was waiting for it.
type Fetch struct {
	Plan    *policy.Plan
	Cause   policy.Reason // why it was made: Cold, Expired, EarlyRefresh, IsWrite, CacheOff and so on
	Status  int           // 0 if there was no answer
	Elapsed time.Duration
	Stored  bool
	Reason  policy.Reason // why the answer was not stored
}
