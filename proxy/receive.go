package proxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"strings"

	"forecache/policy"
	"forecache/proxy/origin"
)

// receive classifies a request that came through net/http. It reads the body if that decides what the request is, or
// is small enough to go to the origin in one piece with the head.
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
	needsBody := x.plan.Kind == policy.KindNeedsBody
	if x.plan.Kind == policy.KindInvalid || !needsBody && !hasSmallBody(r) {
		return
	}
	if refusal := x.readBody(policy.MaxReadBody); refusal != policy.NoReason {
		x.plan.Kind, x.plan.Reason = policy.KindInvalid, refusal
	} else if needsBody {
		x.classify(&x.request)
	}
}

func hasSmallBody(r *http.Request) bool {
	return r.ContentLength > 0 && r.ContentLength <= origin.SmallBody && r.Header["Expect"] == nil && r.Trailer == nil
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
