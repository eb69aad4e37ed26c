package proxy

import (
	"context"
	"net/http"
	"strings"

	"forecache/policy"
	"forecache/proxy/lane"
)

// ServeHTTP answers a request that came through net/http.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := p.newExchange(r.Context())
	defer x.release()
	x.receive(w, r)
	x.serve()
}

// Answer answers a request that came through the lane, and that AnswerAtOnce has declined.
func (p *Proxy) Answer(ctx context.Context, w *lane.Writer, r *policy.Request) {
	x := p.newExchange(ctx)
	defer x.release()
	x.w, x.request = w, *r
	x.classify(&x.request)
	x.serve()
}

func (x *exchange) serve() {
	defer x.report()
	switch kind := x.plan.Kind; {
	case kind == policy.KindInvalid:
		x.refuse(x.plan.Reason)
	case strings.Contains(x.request.Header.Get("Via"), x.proxy.pseudonym):
		x.refuse(policy.Loop)
	case kind == policy.KindRead:
		x.read()
	case kind == policy.KindWrite && x.plan.Route.OnWrite.Mode == policy.Behind:
		x.queue()
	case kind == policy.KindWrite:
		x.write()
	default:
		x.pass(x.plan.Reason)
	}
}
