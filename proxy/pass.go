package proxy

import (
	"context"
	"net/http"

	"forecache/bloom"
	"forecache/policy"
	"forecache/proxy/origin"
)

// pass forwards a request, and neither stores nor purges.
func (x *exchange) pass(reason policy.Reason) {
	x.event.Outcome = policy.Outcome{Result: policy.Pass, Forward: policy.ForwardBypass, Reason: reason}
	if reason == policy.UncachedMethod {
		x.event.Outcome.Forward = policy.ForwardMethod
	}
	ticket, refusal := x.probe()
	if refusal != policy.NoReason {
		x.refuse(refusal)
		return
	}
	defer x.endUpload()

	resp, err := x.forward(x.ctx)
	ticket.Done(x.event.Outcome.OriginStatus)
	if err != nil {
		x.refuse(origin.Cause(err))
		return
	}
	if x.plan.DropsCookies() {
		delete(resp.Header, "Set-Cookie")
	}
	x.relay(resp)
}

// probe puts a read that is not cached to the guard all the same.
func (x *exchange) probe() (*bloom.Ticket, policy.Reason) {
	id, guarded := x.plan.GuardedID()
	if !guarded {
		return nil, policy.NoReason
	}
	x.proxy.journal.Now(x.ctx) // so that the guard knows every ID whose creation has been answered
	if refusal := x.checkGuard(); refusal != policy.NoReason {
		return nil, refusal
	}
	return x.route.probe(x.ctx, id)
}

// forward sends the client's request as it is, and returns when the head of the final answer has come.
func (x *exchange) forward(ctx context.Context) (*http.Response, error) {
	hints := newInformant(x)
	defer hints.mute()
	resp, err := x.route.relayed(ctx, x.forwarded(), hints, &x.plan, x.event.Outcome.Reason)
	if err == nil {
		x.event.Outcome.OriginStatus = resp.StatusCode
	}
	return resp, err
}

// endUpload stops the transport from reading the client's body after the handler has returned. Closing that body may
// wait for the client, which may be waiting for the answer, so the answer goes first.
func (x *exchange) endUpload() {
	if x.request.HasBody && x.event.Status != http.StatusSwitchingProtocols { // after which the connection is gone
		if x.r.ProtoMajor == 1 {
			_ = http.NewResponseController(x.w).Flush()
		}
		x.r.Body.Close()
	}
}
