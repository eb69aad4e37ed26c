package proxy

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"strings"

	"forecache/policy"
	"forecache/proxy/lane"
	"forecache/proxy/origin"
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
	x.classify(&x.request)
	// A small body is read first too, so that it goes to the origin in one piece with the head.
	small := r.ContentLength > 0 && r.ContentLength <= origin.SmallBody && r.Header["Expect"] == nil && r.Trailer == nil
	if x.plan.Kind != policy.KindNeedsBody && (!small || x.plan.Kind == policy.KindInvalid) {
		return
	}
	if refusal := x.readBody(policy.MaxReadBody); refusal != policy.NoReason {
		x.plan.Kind, x.plan.Reason = policy.KindInvalid, refusal
	} else if x.plan.Kind == policy.KindNeedsBody {
		x.classify(&x.request)
	}
}

func (x *exchange) hasWholeBody() bool {
	return x.r.ContentLength == int64(len(x.request.Body)) && x.r.Trailer == nil
}

// readBody reads on until the request holds its whole body, or one byte more than limit. A large body takes room in the
// buffers until the exchange is released.
func (x *exchange) readBody(limit int64) (refusal policy.Reason) {
	if !x.request.HasBody {
		return policy.NoReason
	}
	read := bytes.NewBuffer(x.request.Body)
	_, err := io.CopyN(read, x.r.Body, smallBody-int64(read.Len()))
	if err == nil && x.reserved == 0 {
		if !x.proxy.buffers.reserve(limit, true) {
			return policy.BodiesBusy
		}
		x.reserved = limit
	}
	if err == nil {
		_, err = io.CopyN(read, x.r.Body, limit+1-int64(read.Len()))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return policy.BadRequest
	}
	x.request.Body = read.Bytes()
	return policy.NoReason
}

// originForm is the target as the client spelled it, without the scheme and host that it may have put in front.
func originForm(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") || r.Method == http.MethodConnect {
		return r.RequestURI
	}
	return r.URL.RequestURI()
}
