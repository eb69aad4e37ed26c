package proxy

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"time"

	"forecache/policy"
	"forecache/store/journal"
)

// exchange is one request and its answer. Exchanges are reused, so nothing that outlives the request may keep one,
// or its plan: see policy.Plan.Detach.
type exchange struct {
	proxy *Proxy
	rules *rules
	route *route
	plan  policy.Plan
	event Event

	now     policy.Instant
	arrived journal.Position

	key, spareKey []byte // scratch space for the keys of variants
	fields        []byte // and for the header lines of an answer

	ctx      context.Context
	w        http.ResponseWriter // nil if no client waits, or the answer must be given at once
	r        *http.Request       // nil unless it came through net/http, as any with a body does
	request  policy.Request
	reserved int64 // of the buffers, for the request's body
}

func (p *Proxy) newExchange(ctx context.Context) *exchange {
	x := p.exchanges.Get().(*exchange)
	x.ctx, x.rules, x.event = ctx, p.rules.Load(), Event{Start: time.Now()}
	x.now = policy.At(x.event.Start)
	return x
}

func (x *exchange) classify(r *policy.Request) {
	x.rules.routes.Classify(r, &x.plan)
	x.route, x.event.Request = &x.rules.bound[x.plan.Route.Index()], r
}

// report tells the route's observer how the request was answered.
func (x *exchange) report() {
	x.event.Elapsed = time.Since(x.event.Start)
	x.route.observer.Answered(&x.event)
}

func (x *exchange) release() {
	if x.reserved > 0 {
		x.proxy.buffers.free(x.reserved)
	}
	x.ctx, x.w, x.r, x.request.Body, x.reserved = nil, nil, nil, nil, 0
	x.proxy.exchanges.Put(x)
}

const requestIDHeader = "X-Request-Id"

// requestID is the client's own, or else one made on first use.
func (x *exchange) requestID() string {
	if x.event.RequestID == "" {
		x.event.RequestID = x.plan.Request.Header.Get(requestIDHeader)
	}
	if x.event.RequestID == "" {
		var id [16]byte
		binary.LittleEndian.PutUint64(id[:], rand.Uint64())
		binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
		x.event.RequestID = hex.EncodeToString(id[:])
	}
	return x.event.RequestID
}
