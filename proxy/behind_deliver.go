package proxy

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"forecache/policy"
	"forecache/proxy/origin"
	"forecache/store/journal"
	"forecache/store/outbox"
)

const (
	deliveryGrace = 5 * time.Second // at shutdown, for the deliveries in progress
	syncInterval  = 50 * time.Millisecond
)

// deliverQueued makes one attempt at a queued write, under the rules now in force, and purges as any write does.
func (p *Proxy) deliverQueued(ctx context.Context, d *outbox.Delivery) outbox.Verdict {
	rules, plan := p.rules.Load(), new(policy.Plan)
	if rules.routes.Classify(d.Write, plan); plan.Kind == policy.KindInvalid {
		return outbox.Verdict{Fate: outbox.Refused, Detail: plan.Reason.String(), Unsent: true}
	}
	route := &rules.bound[plan.Route.Index()]
	release, err := route.pool.Admit(ctx, new(origin.Priority))
	if err != nil {
		return verdictOf(nil, err)
	}

	watch := rules.guards.Watch(ctx, plan)
	resp, err := p.sendQueued(ctx, route, plan, d) //nolint:bodyclose // discard closes it
	entry := aftermath(plan, watch, resp, err)
	if d.Again && len(entry.Hard) == 0 {
		// A refusal may only mean that an earlier attempt succeeded, and died before its purge.
		entry.Hard = plan.WriteNames(nil)
	}
	if err == nil {
		discard(resp.Body)
	}
	release()

	verdict := verdictOf(resp, err)
	if !p.publish(ctx, entry) {
		verdict.Fate = outbox.Postponed
	}
	return verdict
}

func (p *Proxy) sendQueued(
	ctx context.Context, route *route, plan *policy.Plan, d *outbox.Delivery,
) (*http.Response, error) {
	req := p.outbound(plan, d.Write.Header.Get(requestIDHeader))
	req.Header.Set(idempotencyHeader, d.Write.Header.Get(idempotencyHeader)) // even if Connection names it
	req.Header.Set(sequenceHeader, d.ID.String())
	return route.relayed(ctx, req, nil, plan, policy.WriteBehind)
}

// discard reads a body that is short and prompt to its end, so that its connection can be used again.
func discard(body io.ReadCloser) {
	defer body.Close()
	defer time.AfterFunc(time.Second, func() { body.Close() }).Stop()
	_, _ = io.CopyN(io.Discard, body, smallBody)
}

// publish appends to the journal, and reports whether Redis has the entry. Until it has, the entry would die with
// this instance, so the queue must keep the write.
func (p *Proxy) publish(ctx context.Context, entry journal.Entry) bool {
	if len(entry.Hard)+len(entry.Notes) == 0 || p.journal.Append(context.WithoutCancel(ctx), entry).Published {
		return true
	}
	for !p.journal.Synced() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(syncInterval):
		}
	}
	return true
}

func verdictOf(resp *http.Response, err error) outbox.Verdict {
	if err != nil {
		return outbox.Verdict{
			Fate: outbox.Postponed, Detail: origin.Cause(err).String(), Unsent: !origin.MayHaveArrived(err),
		}
	}
	return outbox.Verdict{
		Fate:       fateOf(resp.StatusCode),
		Detail:     strings.TrimSpace(strconv.Itoa(resp.StatusCode) + " " + http.StatusText(resp.StatusCode)),
		RetryAfter: policy.RetryAfter(resp.Header, time.Now()),
	}
}

func fateOf(status int) outbox.Fate {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return outbox.Postponed
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return outbox.Refused // these ask for the write to be made elsewhere, and no client is left to do that
	}
	switch {
	case status >= http.StatusInternalServerError:
		return outbox.Postponed
	case status >= http.StatusBadRequest || status < http.StatusOK:
		return outbox.Refused
	}
	return outbox.Delivered
}

func (p *Proxy) stopDelivering() {
	grace, cancel := context.WithTimeout(context.Background(), deliveryGrace)
	defer cancel()
	p.courier.Stop(grace)
}
