package proxy

import (
	"net/http"
	"time"

	"forecache/policy"
	"forecache/store"
	"forecache/store/journal"
)

// maxRounds bounds how many flights a request waits for before it fetches by itself. It takes three to meet a purge
// and then a Vary that it did not know.
const maxRounds = 6

// read answers a request that a record may answer.
func (x *exchange) read() {
	x.arrived = x.proxy.journal.Now(x.ctx)
	load := x.proxy.store.Load
	if x.plan.MissRule() != policy.NoReason {
		load = x.loadAny // such a request joins no flight, which is how the others get a large record
	}
	for round := 1; ; round++ {
		x.now = policy.At(time.Now())
		e := x.lookUp(load)
		if x.answerWithoutFetch(&e) {
			return
		}
		x.event.Cause = e.reason
		if e.solitary() || e.reason == policy.ClientRefresh || round > maxRounds {
			x.conclude(&e, x.fetchAlone(&e))
			return
		}
		if res, settled := x.share(&e); settled {
			x.conclude(&e, res)
			return
		}
	}
}

func (x *exchange) answerWithoutFetch(e *entry) (answered bool) {
	if e.usable {
		x.noteHit(e)
		x.deliver(e.record)
		return true
	}
	switch rule, held := x.plan.MissRule(), e.answer(); {
	case e.refusal != policy.NoReason:
		x.refuse(e.refusal)
	case rule == policy.NotCached:
		x.refuse(rule)
	case rule == policy.RequestNoStore:
		x.pass(rule)
	case e.reason == policy.Expired && held.Failing() && x.standsIn(held) && !held.TryRefresh(x.now):
		x.deliverStale(held) // another request has the turn to try the origin again
	default:
		return false
	}
	return true
}

// share waits for the entry's flight, and starts it if there is none. If what the flight brings is not for this
// request, it is not settled, and must look again.
func (x *exchange) share(e *entry) (res result, settled bool) {
	var lead *leader
	f := x.proxy.flights.find(e.key)
	if f == nil {
		lead = newLeader(x) // which is offered nothing if another request's flight starts first
		defer lead.leave()
		f = x.proxy.flights.start(x.newFlight(e, e.reason, lead))
	}
	ctx := x.ctx
	if x.reserved > 0 {
		ctx = x.proxy.life // the flight holds the body, so its room must stay taken even if the client leaves
	}
	res = x.proxy.flights.await(ctx, f, lead)
	switch {
	case res.own:
		return res, true
	case res.Kind == store.Stored:
		return res, x.mayTake(res)
	}
	// The guard's refusal may be older than this request, and the ID younger than the refusal.
	return res, res.Reason != policy.UnknownID
}

// mayTake reports whether a record that was fetched for another request answers this one too.
func (x *exchange) mayTake(res result) bool {
	r := res.record
	if r.Kind != store.Answer || !r.Reusable() || x.proxy.purged(r, x.arrived) == journal.HardPurged {
		return false
	}
	x.spareKey = x.plan.AppendVariant(append(x.spareKey[:0], x.plan.Key...), res.vary)
	return string(x.spareKey) == res.key
}

// fetchAlone asks the origin for this request only. The answer is stored all the same, if it can be.
func (x *exchange) fetchAlone(e *entry) result {
	lead := newLeader(x)
	defer lead.leave()
	f := x.newFetch(&x.plan, e, e.reason, lead)
	f.alone = true
	rep, res := f.ask(x.ctx)
	if rep == nil {
		res = f.settle(res)
		res.own = true
		return res
	}
	f.plan = x.plan.Detach()
	return x.proxy.flights.await(x.ctx, x.proxy.flights.launch(f, rep), lead)
}

// conclude answers the request from the result of a fetch.
func (x *exchange) conclude(e *entry, res result) {
	x.now, x.event.Outcome = policy.At(time.Now()), outcomeOf(e, res)
	switch {
	case res.Kind == store.Stored && res.adopted && !res.waited:
		x.event.Outcome = x.outcomeOfHit(&entry{record: res.record, reason: policy.FromRedis})
		x.deliver(res.record)
	case res.Kind == store.Stored:
		x.deliver(res.record)
	case res.Kind == store.Failed && res.Reason != policy.ClientGone && x.standsIn(res.stale):
		res.discard()
		x.deliverStale(res.stale)
	case res.response != nil && x.suits(res):
		x.relayFetched(res)
	case res.response != nil:
		res.discard()
		x.pass(res.Reason)
	case res.Kind == store.Unshareable:
		x.conclude(e, x.fetchAlone(e))
	default:
		x.refuse(res.Reason)
	}
}

// suits reports whether an unstored answer is what the client asked for. A flight asks for the whole body, which is
// of no use to a client who wants a small range of something too large to store.
func (x *exchange) suits(res result) bool {
	return !x.plan.Asks.Range || res.verbatim || res.response.StatusCode != http.StatusOK
}

func outcomeOf(e *entry, res result) policy.Outcome {
	o := policy.Outcome{Result: policy.Miss, Forward: policy.ForwardURIMiss, OriginStatus: res.status, Reason: res.Reason}
	switch {
	case res.Reason == policy.HasCredentials:
		o.Forward = policy.ForwardBypass
	case e.reason == policy.ClientRefresh, e.unadmitted:
		o.Forward = policy.ForwardRequest
	case e.answer() != nil:
		o.Forward = policy.ForwardStale
	case e.vary != nil && e.record == nil:
		o.Forward = policy.ForwardVaryMiss
	}
	switch {
	case !res.own:
		o.Result, o.OriginStatus = policy.Collapsed, 0
	case res.Kind == store.Stored:
		o.Stored = true
	case res.Kind == store.Unshareable:
		o.Result = policy.Pass
	}
	return o
}

// warm fetches a URL as a reader would, and returns when its record is stored or cannot be.
func (p *Proxy) warm(r *policy.Request) {
	x := p.newExchange(p.life)
	defer x.release()
	if x.classify(r); x.plan.Kind != policy.KindRead {
		return
	}
	x.arrived = p.journal.Now(x.ctx)
	for range maxRounds {
		e := x.lookUp(p.store.Load)
		if e.usable || e.solitary() || e.refusal != policy.NoReason {
			return
		}
		if res, settled := x.share(&e); settled {
			res.discard()
			return
		}
	}
}
