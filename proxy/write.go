package proxy

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"forecache/bloom"
	"forecache/policy"
	"forecache/proxy/origin"
	"forecache/store"
	"forecache/store/journal"
)

// write forwards a write, and answers it once what it changed is purged on every instance. A client that hangs up
// stops neither: the origin may carry the write out all the same.
func (x *exchange) write() {
	x.event.Outcome = policy.Outcome{Result: policy.Write, Forward: policy.ForwardMethod, Reason: policy.IsWrite}
	defer x.endUpload()

	p := x.proxy
	watch := x.rules.guards.Watch(p.life, &x.plan)
	resp, err := x.forward(p.life)
	entry := aftermath(&x.plan, watch, resp, err)
	p.journal.Append(context.WithoutCancel(x.ctx), entry)
	switch {
	case err != nil:
		x.refuse(origin.Cause(err))
	case resp.StatusCode >= http.StatusBadRequest || resp.StatusCode < http.StatusOK:
		x.relayDetached(resp)
	case resp.ContentLength >= 0:
		x.writeThrough()
		x.relayDetached(resp)
	default:
		x.relayUnfinished(resp, entry.Hard)
	}
}

func (x *exchange) writeThrough() {
	if x.plan.Route.OnWrite.Mode == policy.Through {
		x.proxy.warm(x.plan.AsRead())
	}
}

// relayUnfinished relays the answer to a write whose length the origin did not know when it sent the head. It may not
// have done the work yet, as with one that reports its progress, so the purge is repeated before the answer ends.
func (x *exchange) relayUnfinished(resp *http.Response, names []policy.Name) {
	body := resp.Body
	defer body.Close()
	finish := sync.OnceFunc(func() {
		x.proxy.journal.Append(context.WithoutCancel(x.ctx), journal.Entry{Hard: names})
		x.writeThrough()
	})
	defer finish()

	// If the client leaves, the origin gets time to finish, unless it is sending events: leaving is how those are stopped.
	grace := x.plan.Route.Origin.Timeout
	if policy.FlowOf(resp.Header.Get("Content-Type")) == policy.Events {
		grace = 0
	}
	cutLater := sync.OnceValue(func() *time.Timer { return time.AfterFunc(grace, func() { body.Close() }) })
	stopWatching := context.AfterFunc(x.ctx, func() { cutLater() })
	defer func() {
		stopWatching()
		defer cutLater().Stop()
		_, _ = io.Copy(io.Discard, body) // there is nothing left unless the client has gone
	}()

	resp.Body = io.NopCloser(endWatcher{body, finish})
	x.relay(resp)
}

// endWatcher calls onEnd before it yields the last of what it reads.
type endWatcher struct {
	io.Reader
	onEnd func()
}

func (w endWatcher) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil {
		w.onEnd()
	}
	return n, err
}

// aftermath is what the fleet has to learn from a write: the names that it purges and the IDs that it created.
// It leaves the answer's body to be read from its start.
func aftermath(plan *policy.Plan, watch *bloom.Watch, resp *http.Response, err error) journal.Entry {
	var entry journal.Entry
	answer := bloom.Answer{Sent: err == nil || origin.MayHaveArrived(err)}
	switch {
	case err != nil && answer.Sent:
		entry.Hard = plan.WriteNames(nil)
	case err == nil:
		answer.Status, answer.Header = resp.StatusCode, resp.Header
		if policy.WritePurges(resp.StatusCode) {
			entry.Hard = plan.WriteNames(resp.Header)
		}
		if watch.WantsBody() && resp.StatusCode >= http.StatusOK {
			answer.Body = peek(resp, plan.Route.Origin.Timeout)
		}
	}
	entry.Notes = watch.Finish(answer)
	entry.Hard = append(entry.Hard, bloom.Purges(entry.Notes)...)
	return entry
}

// peek returns as much of the plain body as the guard reads, and puts back what it took. It returns nothing for a
// body that it cannot read, which the guard takes for an unknown ID.
func peek(resp *http.Response, timeout time.Duration) []byte {
	coding, known := policy.ParseCoding(resp.Header.Get("Content-Encoding"))
	if !known || policy.FlowOf(resp.Header.Get("Content-Type")) != policy.Document {
		return nil
	}
	body := resp.Body
	defer time.AfterFunc(timeout, func() { body.Close() }).Stop() // the purge is waiting for this
	start, _ := io.ReadAll(io.LimitReader(body, bloom.MaxAnswer)) // whoever reads on meets the error again
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), body), body}
	plain, _ := store.Expand(start, coding, bloom.MaxAnswer)
	return plain
}
