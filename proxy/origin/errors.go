package origin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"forecache/policy"
)

// The errors of a request that the pool itself turns away.
var (
	ErrDown error = &Error{reason: policy.OriginDown}
	ErrBusy error = &Error{reason: policy.OriginBusy}
)

// Error says why a request got no answer. Its text names the server, and holds nothing of the request.
type Error struct {
	reason policy.Reason
	server string
	sent   bool // some of the request may have reached the server
	cause  error
}

func (e *Error) Error() string {
	if e.cause == nil {
		return e.reason.String()
	}
	// net/http quotes what it cannot parse, and a broken server may well be echoing the request.
	cause, _, _ := strings.Cut(e.cause.Error(), `"`)
	return fmt.Sprintf("%s: %s: %s", e.reason, e.server, strings.TrimRight(cause, ": "))
}

func (e *Error) Unwrap() error { return e.cause }

func (e *Error) clientsFault() bool {
	return e.reason == policy.ClientGone || e.reason == policy.BadRequest
}

// Cause names the reason for an error from Admit, from Send, or from reading an answer's body.
func Cause(err error) policy.Reason {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.reason
	}
	if errors.Is(err, context.Canceled) {
		return policy.ClientGone
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() {
		return policy.OriginTimeout
	}
	return policy.OriginFailed
}

// MayHaveArrived reports whether the origin may have acted on a request that ended with this error.
func MayHaveArrived(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return !ok || e.sent
}

// statusError is a health check's answer that shows the server to be unavailable.
type statusError int

func (s statusError) Error() string {
	return fmt.Sprintf("the health check got %d %s", int(s), http.StatusText(int(s)))
}
