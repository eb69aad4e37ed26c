package proxy

import (
	"context"
	"net/http"

	"forecache/bloom"
	"forecache/policy"
	"forecache/store"
	"forecache/store/journal"
)

// entry is what the store has for a request, and what that is good for.
type entry struct {
	key    []byte      // the variant's, if vary is set; valid until the exchange looks up again
	vary   policy.Vary // nil unless the answers are known to vary
	record *store.Record
	purged journal.Verdict

	usable  bool
	reason  policy.Reason // if usable, on what terms; otherwise why not
	refusal policy.Reason // the guard's

	// unadmitted is set for a caller on a shared route whom the origin has not lately accepted. Such a caller is shown
	// no record, and shares no flight with other callers.
	unadmitted bool
}

// loader reads a record from Redis. The nil loader keeps a look-up to memory.
type loader func(key []byte) *store.Record

func (x *exchange) loadAny(key []byte) *store.Record { return x.proxy.store.LoadAny(x.ctx, key) }

// lookUp tries memory, then the guard, then Redis.
func (x *exchange) lookUp(load loader) entry {
	e := x.find(nil)
	if e.usable {
		return e
	}
	if !e.exists() {
		if e.refusal = x.checkGuard(); e.refusal != policy.NoReason {
			return e
		}
	}
	if load == nil || e.solitary() || x.proxy.options.Conn == nil {
		return e
	}
	return x.find(load)
}

// answer returns the record if it is an answer that has not been hard-purged, however stale.
func (e *entry) answer() *store.Record {
	if e.record == nil || e.record.Kind != store.Answer || e.purged == journal.HardPurged {
		return nil
	}
	return e.record
}

// exists reports whether the origin has vouched for the URL, so that the guard has nothing to add.
func (e *entry) exists() bool { return e.answer() != nil && policy.IsSuccess(e.record.Status) }

// solitary reports whether the next answer will be of no use to others, to judge by the last.
func (e *entry) solitary() bool {
	return e.record != nil && e.purged != journal.HardPurged && !e.record.Reusable()
}

func (x *exchange) checkGuard() policy.Reason {
	if id, guarded := x.plan.GuardedID(); guarded {
		return refusalOf(x.route.guard.Check(id))
	}
	return policy.NoReason
}

// probe waits for the guard's leave to ask the origin about an ID.
func (r *route) probe(ctx context.Context, id string) (*bloom.Ticket, policy.Reason) {
	ticket, verdict := r.guard.Probe(ctx, id)
	return ticket, refusalOf(verdict)
}

func refusalOf(v bloom.Verdict) policy.Reason {
	switch v {
	case bloom.NotFound:
		return policy.UnknownID
	case bloom.Throttled:
		return policy.ProbeLimit
	}
	return policy.NoReason
}

// find looks under the keys that the request's credentials open.
func (x *exchange) find(load loader) entry {
	if x.plan.Sharing == policy.AmongCallers && !x.admitted(load) {
		x.key = x.plan.AppendAdmissionKey(append(x.key[:0], x.plan.Key...))
		return entry{key: x.key, reason: policy.Unadmitted, unadmitted: true}
	}
	own := x.findUnder(x.plan.Key, &x.key, load)
	if x.plan.Sharing != policy.PublicOnly {
		return own
	}
	if own.usable {
		load = nil
	}
	return either(own, x.findUnder(x.plan.OpenKey(), &x.spareKey, load))
}

// either chooses for a request with credentials between its own entry and that of requests without. A public answer
// is stored in both, so a newer answer in the open one ends it in both, unless that only asks for credentials.
func either(own, open entry) entry {
	if r := open.record; own.answer() != nil && r != nil && r.Requested > own.record.Requested && !isDenial(r.Status) {
		own.usable, own.purged, own.reason = false, journal.HardPurged, policy.Purged
	}
	better := open.usable || own.answer() == nil && !own.solitary()
	if own.usable || !better || open.answer() == nil || !open.record.Public {
		return own
	}
	open.key, open.vary = own.key, own.vary // what this request fetches, it fetches under its own key
	return open
}

func (x *exchange) admitted(load loader) bool {
	x.spareKey = x.plan.AppendAdmissionKey(x.spareKey[:0])
	valid := func(r *store.Record) bool {
		return r != nil && x.now < r.Expiry && x.proxy.journal.Check(&r.Stamp, r.Names) != journal.HardPurged
	}
	held := x.proxy.store.Get(x.spareKey)
	return valid(held) || valid(x.proxy.newer(x.spareKey, held, load))
}

// findUnder follows a key to the request's variant.
func (x *exchange) findUnder(key []byte, scratch *[]byte, load loader) entry {
	e := entry{key: key}
	for {
		held := x.proxy.store.Get(e.key)
		if e.record = held; held == nil || held.Kind != store.Variants {
			e.record = x.proxy.newer(e.key, held, load)
		}
		if e.record == nil || e.record.Kind != store.Variants || e.vary != nil {
			x.judge(&e, e.record != held)
			return e
		}
		*scratch = x.plan.AppendVariant(append((*scratch)[:0], key...), e.record.Vary)
		e.key, e.vary = *scratch, e.record.Vary
	}
}

// newer returns Redis's record, and keeps it in memory, if that is better than the one held. Otherwise it returns held.
func (p *Proxy) newer(key []byte, held *store.Record, load loader) *store.Record {
	if load == nil {
		return held
	}
	r := load(key)
	if r == nil || held != nil && r.Requested <= held.Requested {
		return held
	}
	p.store.Put(string(key), r)
	return r
}

// judge decides what the entry's record is good for.
func (x *exchange) judge(e *entry, fromRedis bool) {
	r := e.record
	if r == nil {
		e.reason = policy.Cold
		return
	}
	e.purged = x.proxy.purged(r, x.arrived)
	switch standing := x.plan.Standing(&r.Freshness, x.now); {
	case e.purged == journal.HardPurged:
		e.reason = policy.Purged
	case r.Kind != store.Answer:
		e.reason = policy.Cold
	case !r.Reusable() && standing != policy.ClientRefresh:
		e.reason = policy.NoCache
	case standing == policy.Expired && r.BackingOff(x.now) && x.standsIn(r):
		e.usable, e.reason = true, policy.StaleIfError
	case standing == policy.Expired, standing == policy.ClientRefresh:
		e.reason = standing
	case e.purged == journal.SoftPurged:
		e.usable, e.reason = true, policy.SoftPurged
	case standing != policy.NoReason:
		e.usable, e.reason = true, standing
	case fromRedis:
		e.usable, e.reason = true, policy.FromRedis
	default:
		e.usable, e.reason = true, policy.FromMemory
	}
}

// purged applies the one rule of the journal. A record may answer a request if none of its names has been purged since
// its fetch began, or if its fetch began no earlier than the request arrived. Without the second half, a key that is
// purged faster than it can be fetched would never be answered.
func (p *Proxy) purged(r *store.Record, arrived journal.Position) journal.Verdict {
	verdict := p.journal.Check(&r.Stamp, r.Names)
	if verdict != journal.Valid && r.Stamp.Began.NoEarlierThan(arrived) {
		return journal.Valid
	}
	return verdict
}

// standsIn reports whether a record, which may be nil, can be served in place of an error.
func (x *exchange) standsIn(r *store.Record) bool {
	return servesIfError(&x.plan, r, x.now) && x.proxy.journal.Check(&r.Stamp, r.Names) != journal.HardPurged
}

func servesIfError(plan *policy.Plan, r *store.Record, now policy.Instant) bool {
	return r != nil && !isServerError(r.Status) && plan.ServesIfError(&r.Freshness, now)
}

func isDenial(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

func isServerError(status int) bool { return status >= 500 && status < 600 }
