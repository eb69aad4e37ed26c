package proxy

import (
	"bytes"
	"context"
	"io"
	"net/http"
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
	resp, err := x.forward(p.life) //nolint:bodyclose // relay closes it
	entry := aftermath(&x.plan, watch, resp, err)
	accepted := err == nil && resp.StatusCode < http.StatusBadRequest
	x.makeFinal(entry, accepted)
	if err != nil {
		x.refuse(origin.Cause(err))
		return
	}
	if accepted && resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body = &lateBody{ReadCloser: resp.Body, onEnd: func() { x.makeFinal(journal.Entry{Hard: entry.Hard}, true) }}
	}
	x.relayDetached(resp)
}

func (x *exchange) makeFinal(entry journal.Entry, accepted bool) {
	x.proxy.journal.Append(context.WithoutCancel(x.ctx), entry)
	if accepted && x.plan.Route.OnWrite.Mode == policy.Through {
		x.proxy.warm(x.plan.AsRead())
	}
}

// stillWorking is how long the body of a write's answer must keep the proxy waiting to suggest that the origin sent
// the head before it had done the work, as one does that reports its progress.
const stillWorking = 10 * time.Millisecond

// lateBody calls onEnd before it yields the last of such a body.
type lateBody struct {
	io.ReadCloser
	onEnd  func()
	waited time.Duration
}

func (b *lateBody) Read(p []byte) (int, error) {
	start := time.Now()
	n, err := b.ReadCloser.Read(p)
	if b.waited += time.Since(start); err != nil && b.waited >= stillWorking {
		b.onEnd()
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
