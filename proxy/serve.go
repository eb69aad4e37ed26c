package proxy

import (
	"io"
	"net/http"
	"net/netip"
	"strings"

	"forecache/policy"
)

// ServeHTTP answers a request.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := p.newExchange(r.Context())
	defer x.release()
	x.receive(w, r)
	defer x.report()

	switch kind := x.plan.Kind; {
	case kind == policy.KindInvalid:
		x.refuse(x.plan.Reason)
	case strings.Contains(x.request.Header.Get("Via"), p.pseudonym):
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

// receive classifies the request, reading its body first if the body decides what it is.
func (x *exchange) receive(w http.ResponseWriter, r *http.Request) {
	x.w, x.r = w, r
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // a listener that is not TCP has none
	x.request = policy.Request{
		Method: r.Method, Target: originForm(r), Host: r.Host, Header: x.request.Header[:0],
		Peer: peer.Addr(), TLS: r.TLS != nil, HasBody: r.ContentLength != 0,
	}
	for name, values := range r.Header {
		for _, value := range values {
			x.request.Header = append(x.request.Header, policy.Field{Name: name, Value: value})
		}
	}
	if x.classify(&x.request); x.plan.Kind != policy.KindNeedsBody {
		return
	}
	var err error
	if x.request.Body, err = io.ReadAll(io.LimitReader(r.Body, policy.MaxReadBody+1)); err != nil {
		x.plan.Kind, x.plan.Reason = policy.KindInvalid, policy.BadRequest
		return
	}
	x.classify(&x.request)
}

// originForm is the target as the client spelled it, without the scheme and host that it may have put in front.
func originForm(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") || r.Method == http.MethodConnect {
		return r.RequestURI
	}
	return r.URL.RequestURI()
}
