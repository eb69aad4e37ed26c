package proxy

import (
	"cmp"
	"io"
	"net/http"
	"strconv"
	"time"

	"forecache/policy"
	"forecache/proxy/lane"
	"forecache/store"
	"forecache/store/blob"
)

// compose makes the answer that a record gives this request.
func (x *exchange) compose(r *store.Record, a *lane.Answer) {
	body, coding := x.proxy.store.Body(r, x.wantedCoding(r))
	b := a.Fields
	modified := func() string { return cmp.Or(r.Head.Get("Last-Modified"), r.Head.Get("Date")) }
	if x.plan.NotModified(r.Status, r.Head.ETag, modified) {
		a.Status, a.Head, a.Body = http.StatusNotModified, r.Head.NotModified(), blob.Blob{}
	} else {
		a.Status, a.Head, a.Body = r.Status, r.Head.Full(), body
		if coding != policy.Identity {
			b = policy.AppendLine(b, "Content-Encoding", coding.String())
		}
	}
	if r.Head.ETag != "" {
		b = endLine(policy.AppendETag(append(b, "Etag: "...), r.Head.ETag, coding))
	}
	for name, value := range policy.Lines(r.Head.Withheld()) {
		if policy.HoldsLinks(name) {
			b = policy.AppendLine(b, name, x.plan.Relink(name, value))
		}
	}
	a.Fields = appendNumber(b, "Age: ", int64(r.Age(x.now)/time.Second))
	if x.complete(a); a.Body.Len() > 0 && x.sendsFiles() {
		x.proxy.store.Sent(r, coding)
	}
}

func (x *exchange) wantedCoding(r *store.Record) policy.Coding {
	if !r.Bodies().Vary() || x.plan.Asks.Range {
		return policy.Identity
	}
	return x.plan.Asks.Coding()
}

// sendsFiles reports whether the kernel could send this request's body straight from a file.
func (x *exchange) sendsFiles() bool { return x.r == nil && !x.plan.Request.TLS && !x.plan.Asks.Range }

// complete adds the fields that every composed answer has, and leaves out a body that must not be sent.
func (x *exchange) complete(a *lane.Answer) {
	b := a.Fields
	if !hasNoBody(a.Status) {
		b = appendNumber(b, "Content-Length: ", int64(a.Body.Len()))
	}
	if x.proxy.options.EchoRequestID {
		b = policy.AppendLine(b, requestIDHeader, x.requestID())
	}
	a.Fields = endLine(x.event.Outcome.AppendCacheStatus(append(b, "Cache-Status: "...)))
	if x.plan.Request.Method == http.MethodHead || hasNoBody(a.Status) {
		a.Body = blob.Blob{}
	}
}

// hasNoBody reports whether a status forbids a body. An origin can send one all the same, over HTTP/2.
func hasNoBody(status int) bool {
	return status == http.StatusNoContent || status == http.StatusNotModified
}

func appendNumber(b []byte, start string, n int64) []byte {
	return endLine(strconv.AppendInt(append(b, start...), n, 10))
}

func endLine(b []byte) []byte { return append(b, '\r', '\n') }

// deliver answers from a record.
func (x *exchange) deliver(r *store.Record) {
	if isLarge(r) {
		if !x.proxy.deliveries.begin(r) {
			x.pass(policy.BuffersFull)
			return
		}
		defer x.proxy.deliveries.end(r)
	}
	a := lane.Answer{Fields: x.fields[:0]}
	x.compose(r, &a)
	x.fields = a.Fields
	if x.plan.Asks.Range && a.Status == http.StatusOK && x.request.Method == http.MethodGet {
		x.sendRange(&a)
	} else {
		x.send(&a)
	}
}

func (x *exchange) deliverStale(r *store.Record) {
	x.event.Outcome = policy.Outcome{Result: policy.Stale, TTL: r.Expiry.Sub(x.now), Reason: policy.StaleIfError}
	x.deliver(r)
}

func (x *exchange) send(a *lane.Answer) {
	x.event.Status = a.Status
	if w, inLane := x.w.(*lane.Writer); inLane {
		x.event.Bytes = w.Send(a)
		return
	}
	x.setHeader(a)
	x.w.WriteHeader(a.Status)
	x.event.Bytes, _ = io.Copy(x.w, a.Body.Reader()) // an error means that the client has gone
}

func (x *exchange) setHeader(a *lane.Answer) http.Header {
	header := x.w.Header()
	header["Content-Type"] = nil // or net/http would guess one where the origin gave none
	add := adder(header, 16)
	for _, lines := range [...]string{a.Head, string(a.Fields)} {
		for name, value := range policy.Lines(lines) {
			add(name, value)
		}
	}
	return header
}

// sendRange leaves Range and If-Range to net/http. The other conditions have been judged already.
func (x *exchange) sendRange(a *lane.Answer) {
	header := x.setHeader(a)
	delete(header, "Content-Length")
	modified, _ := http.ParseTime(header.Get("Last-Modified"))
	asked := http.Header{}
	for _, f := range x.request.Header {
		if f.Name == "Range" || f.Name == "If-Range" {
			asked.Add(f.Name, f.Value)
		}
	}
	w := &countingWriter{ResponseWriter: x.w, event: &x.event}
	http.ServeContent(w, &http.Request{Method: http.MethodGet, Header: asked}, "", modified, a.Body.Reader())
}

type countingWriter struct {
	http.ResponseWriter
	event *Event
}

func (w *countingWriter) WriteHeader(status int) {
	w.event.Status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p)
	w.event.Bytes += int64(n)
	return n, err
}
