package proxy

import (
	"maps"
	"net/http"
	"sync"
)

// leader is the request on whose behalf the origin is asked. It alone gets what cannot be shared: informational
// answers, and an answer that is not stored. A nil *leader takes nothing.
type leader struct {
	hints  *informant
	offers chan result
	gone   chan struct{}
}

func newLeader(x *exchange) *leader {
	return &leader{hints: newInformant(x), offers: make(chan result), gone: make(chan struct{})}
}

// offer hands the result over, and with it the duty to close its response.
func (l *leader) offer(res result) {
	if l == nil {
		res.discard()
		return
	}
	res.own = true
	select {
	case l.offers <- res:
	case <-l.gone:
		res.discard()
	}
}

// leave says that the request waits no longer.
func (l *leader) leave() {
	l.hints.mute()
	close(l.gone)
}

// Inform implements origin.Hints.
func (l *leader) Inform(status int, header http.Header) {
	if l != nil {
		l.hints.Inform(status, header)
	}
}

// maxInformational bounds the informational answers that one client is sent.
const maxInformational = 32

// informant passes informational answers, such as 103 Early Hints, on to a client as they arrive. They may arrive on a
// transport's goroutine, so it must be muted before the request's own goroutine writes.
type informant struct {
	mu   sync.Mutex
	w    http.ResponseWriter
	left int
}

func newInformant(x *exchange) *informant {
	if x.w == nil || x.r != nil && !x.r.ProtoAtLeast(1, 1) {
		return &informant{}
	}
	return &informant{w: x.w, left: maxInformational}
}

// Inform implements origin.Hints.
func (i *informant) Inform(status int, header http.Header) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.left > 0 && status != http.StatusContinue { // net/http says 100 itself, when the body is first read
		i.left--
		dropHopByHop(header)
		maps.Copy(i.w.Header(), header)
		i.w.WriteHeader(status)
		clear(i.w.Header())
	}
}

func (i *informant) mute() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.left = 0
}
