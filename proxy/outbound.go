package proxy

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/textproto"
	"strings"
	"time"

	"forecache/policy"
	"forecache/proxy/origin"
)

// outbound makes the request that a plan sends to the origin, with as much of a body as the plan holds.
func (p *Proxy) outbound(plan *policy.Plan, requestID string) *http.Request {
	header := make(http.Header, len(plan.Header)+4)
	add := adder(header, len(plan.Header)+4)
	for _, f := range plan.Header {
		if f.Name == "If-Match" || f.Name == "If-None-Match" {
			f.Value = policy.OriginTags(f.Value)
		}
		add(f.Name, f.Value)
	}
	add("Via", "1.1 "+p.pseudonym)
	if addresses := plan.ForwardedFor(); addresses != "" {
		add("X-Forwarded-For", addresses)
	}
	if header[requestIDHeader] == nil {
		add(requestIDHeader, requestID)
	}
	if header["User-Agent"] == nil {
		header["User-Agent"] = nil // spares the pool a copy of the header, made to say just this
	}

	req := &http.Request{Method: plan.Request.Method, URL: origin.URL(plan.Target()), Header: header}
	req.ProtoMajor, req.ProtoMinor = 1, 1 // or the transport would not wait for a 100 Continue
	// A GET that is a write gets an empty body. Nothing is sent for it, but nobody then takes the request for repeatable.
	method := plan.Request.Method
	unsafeGet := plan.Kind == policy.KindWrite && (method == http.MethodGet || method == http.MethodHead)
	if body := plan.Request.Body; len(body) > 0 || unsafeGet {
		req.Body, req.ContentLength = origin.Held(body), int64(len(body))
	}
	if plan.Route.Origin.PreserveHost {
		req.Host = plan.Request.Host
	}
	return req
}

// adder returns an Add for canonical names, which makes one allocation for the first n values together.
func adder(header http.Header, n int) func(name, value string) {
	values := make([]string, 0, n)
	return func(name, value string) {
		if values = append(values, value); header[name] == nil {
			header[name] = values[len(values)-1 : len(values) : len(values)]
		} else {
			header[name] = append(header[name], value)
		}
	}
}

// forwarded is the client's request as it is passed on, with a body that streams unless it is all in hand.
func (x *exchange) forwarded() *http.Request {
	req := x.proxy.outbound(&x.plan, x.requestID())
	if policy.Lists(x.request.Header.Get("Te"), "trailers") {
		req.Header.Set("Te", "trailers")
	}
	if protocol := x.plan.Upgrade(); protocol != "" {
		req.Header.Set("Connection", "Upgrade")
		req.Header.Set("Upgrade", protocol)
	}
	if x.request.HasBody && !x.hasWholeBody() {
		// The origin may answer while the upload is still going on. HTTP/2 needs no leave for that.
		_ = http.NewResponseController(x.w).EnableFullDuplex()
		req.Body = io.NopCloser(io.MultiReader(bytes.NewReader(x.request.Body), x.r.Body))
		if req.ContentLength, req.Trailer = x.r.ContentLength, x.r.Trailer; len(req.Trailer) > 0 {
			req.ContentLength = -1 // HTTP/1.1 has trailers only after chunks
		}
	}
	return req
}

// roundTrip returns the origin's answer without its hop-by-hop fields. Closing the answer's body ends a Read that is
// blocked on it.
func (r *route) roundTrip(ctx context.Context, req *http.Request, hints origin.Hints) (*http.Response, error) {
	resp, err := r.pool.Send(ctx, req, hints)
	if err == nil && resp.StatusCode != http.StatusSwitchingProtocols {
		mendNames(resp.Header)
		dropHopByHop(resp.Header)
		r.grants.learn(req.Header, resp.Header)
	}
	return resp, err
}

// relayed is roundTrip for a request whose answer is not for the cache, and so is done with once its head has come.
func (r *route) relayed(
	ctx context.Context, req *http.Request, hints origin.Hints, plan *policy.Plan, why policy.Reason,
) (*http.Response, error) {
	sent := time.Now()
	resp, err := r.roundTrip(ctx, req, hints)
	call := Fetch{Plan: plan, Cause: why, Elapsed: time.Since(sent), Reason: why}
	if err == nil {
		call.Status = resp.StatusCode
	}
	r.observer.Fetched(&call)
	return resp, err
}

// mendNames takes the space out of "Name : value", as a proxy must (RFC 9112, section 5.1). net/http leaves it in the
// name, where it would hide a Set-Cookie or a "private". A name with a space inside is dropped, and so is a length that
// the body was not read by.
func mendNames(header http.Header) {
	for name, values := range header {
		if strings.IndexByte(name, ' ') < 0 {
			continue
		}
		delete(header, name)
		name = http.CanonicalHeaderKey(textproto.TrimString(name))
		if !strings.Contains(name, " ") && name != "Content-Length" {
			header[name] = append(header[name], values...)
		}
	}
}

func dropHopByHop(header http.Header) {
	for _, line := range header["Connection"] {
		for name := range strings.SplitSeq(line, ",") {
			header.Del(textproto.TrimString(name))
		}
	}
	for name := range header {
		if policy.IsHopByHop(name) {
			delete(header, name)
		}
	}
}
