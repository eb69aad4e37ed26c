package proxy

import (
	"math/rand/v2"

	"forecache/policy"
	"forecache/proxy/lane"
	"forecache/store"
)

// AnswerAtOnce answers, for the lane, what needs neither Redis nor the origin. It takes the steps that read would.
func (p *Proxy) AnswerAtOnce(r *policy.Request, a *lane.Answer) bool {
	x := p.newExchange(p.life)
	answered := x.answerAtOnce(r, a)
	if answered {
		x.event.Status, x.event.Bytes = a.Status, int64(a.Body.Len())
		x.report()
	}
	x.release()
	return answered
}

func (x *exchange) answerAtOnce(r *policy.Request, a *lane.Answer) bool {
	x.classify(r)
	var current bool
	if x.arrived, current = x.proxy.journal.TryNow(x.event.Start); !current || x.plan.Asks.Range {
		return false
	}
	var e entry
	if x.plan.Kind == policy.KindRead {
		e = x.lookUp(nil)
	} else {
		e.refusal = x.checkGuard()
	}
	switch {
	case e.refusal != policy.NoReason:
		x.composeProblem(e.refusal, "", a)
	case e.usable && x.isReady(e.record, a.Room):
		x.noteHit(&e)
		x.compose(e.record, a)
	default:
		return false
	}
	return true
}

// isReady reports whether a record can be sent as it is, with no wait for a compressor or for room.
func (x *exchange) isReady(r *store.Record, room int) bool {
	return !isLarge(r) && r.Bodies().Plain().Len() <= room && r.Bodies().Ready(x.wantedCoding(r))
}

// noteHit sets the outcome of a request that a stored record answers, and starts the record's refresh if it is due.
func (x *exchange) noteHit(e *entry) {
	x.event.Outcome = x.outcomeOfHit(e)
	switch e.reason {
	case policy.FromMemory, policy.FromRedis:
		if e.record.RefreshesEarly(x.now, x.plan.Route.Beta, 1-rand.Float64()) && x.refresh(e, policy.EarlyRefresh) {
			x.event.Outcome.Reason = policy.EarlyRefresh
		}
	case policy.StaleWhileRevalidate, policy.SoftPurged:
		x.refresh(e, e.reason)
	}
}

func (x *exchange) outcomeOfHit(e *entry) policy.Outcome {
	outcome := policy.Outcome{Result: policy.Stale, TTL: e.record.Expiry.Sub(x.now), Reason: e.reason}
	if e.reason == policy.FromMemory || e.reason == policy.FromRedis {
		outcome.Result = policy.Hit
	}
	return outcome
}

// refresh starts a flight that no client waits for, unless one is running or it is too soon.
func (x *exchange) refresh(e *entry, cause policy.Reason) (started bool) {
	if !e.record.TryRefresh(x.now) || x.proxy.flights.find(e.key) != nil {
		return false
	}
	f := x.newFlight(e, cause, nil)
	return x.proxy.flights.start(f) == f
}
