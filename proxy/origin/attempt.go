package origin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"sync/atomic"

	"forecache/policy"
)

var errNoStatus = errors.New("the answer's status is below 100")

// Hints takes the informational answers to a request, such as 103 Early Hints, on any goroutine.
type Hints interface {
	Inform(status int, header http.Header)
}

// attempt is one request on its way to one server.
type attempt struct {
	url   url.URL
	hints Hints // may be nil

	// A transport tries again by itself when a kept connection turns out to be closed, so these two can differ.
	sent      atomic.Bool // it has had a connection
	connected atomic.Bool // it got the last one that it asked for
}

func (a *attempt) seeksConnection() { a.connected.Store(false) }

func (a *attempt) hasConnection() {
	a.sent.Store(true)
	a.connected.Store(true)
}

func (a *attempt) inform(status int, header http.Header) {
	if a.hints != nil {
		a.hints.Inform(status, header)
	}
}

// traced returns the request as one of which an http.Transport reports to the attempt.
func (a *attempt) traced(req *http.Request) *http.Request {
	return req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { a.seeksConnection() },
		GotConn: func(httptrace.GotConnInfo) { a.hasConnection() },
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			a.inform(status, http.Header(header))
			return nil
		},
	}))
}

// send gives the request to one server. If it returns an error and the request was not sent, the request's body is
// unread and open.
func (p *Pool) send(caller context.Context, s *server, req *http.Request, hints Hints) (*http.Response, *Error) {
	a := &attempt{url: *req.URL, hints: hints}
	a.url.Scheme, a.url.Host = s.scheme, s.host

	ctx := caller
	inline := p.transports.inline.takes(req, s)
	var body *upload
	if hasBody(req) && !inline {
		body = &upload{body: req.Body, sent: &a.sent, timeout: p.origin.Timeout}
		ctx = body.start(ctx)
		defer body.stopClock()
	}
	out := req.WithContext(ctx)
	out.URL, out.Host, out.Header = &a.url, cmp.Or(req.Host, p.origin.Host, s.host), keepUserAgent(req.Header)
	if body != nil {
		out.Body = body
	}

	s.busy.Add(1)
	resp, err := p.transports.roundTrip(out, a, inline)
	s.busy.Add(-1)
	if err == nil && resp.StatusCode < http.StatusContinue { // net/http reads any three digits
		resp.Body.Close()
		err = errNoStatus
	}
	if err == nil {
		if body != nil {
			body.endWith(resp)
		}
		return resp, nil
	}
	if body != nil {
		body.cancel(err)
		err = context.Cause(ctx)
	}
	return nil, &Error{reason: a.reason(caller, err), server: s.String(), sent: a.sent.Load(), cause: err}
}

func (a *attempt) reason(caller context.Context, err error) policy.Reason {
	switch {
	case caller.Err() != nil:
		return Cause(caller.Err())
	case errors.Is(err, errBrokenUpload):
		return policy.BadRequest
	case Cause(err) == policy.OriginTimeout:
		return policy.OriginTimeout
	case !a.connected.Load():
		return policy.OriginUnreachable
	}
	return policy.OriginFailed
}

// keepUserAgent stops net/http from naming itself in a request whose client gave no name.
func keepUserAgent(header http.Header) http.Header {
	if _, ok := header["User-Agent"]; ok {
		return header
	}
	with := make(http.Header, len(header)+1)
	maps.Copy(with, header)
	with["User-Agent"] = nil
	return with
}
