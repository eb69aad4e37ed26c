package proxy

import (
	"context"

	"forecache/policy"
	"forecache/store"
	"forecache/store/journal"
)

// Explanation is what would happen to a request, and what is stored for it.
type Explanation struct {
	Plan    *policy.Plan   // under the rules that the rest was found by
	Outcome policy.Outcome // its Result and Reason alone
	Guard   string         // the guard's view of the ID, in a sentence, if it has one

	Record  *store.Record // the answer that is stored, usable or not, or nil
	InRedis bool          // it was not in memory
	Purged  journal.Verdict
	Vary    policy.Vary // "*" stands for every header that a route with a ttl would put in the key
}

// Explain looks a request up as if it had arrived. It calls no origin, and spends none of the guard's budget.
func (p *Proxy) Explain(ctx context.Context, r *policy.Request) Explanation {
	x := p.newExchange(ctx)
	defer x.release()
	x.classify(r)
	x.arrived = p.journal.Now(ctx)

	ex := Explanation{Plan: x.plan.Detach(), Outcome: policy.Outcome{Result: policy.Pass, Reason: x.plan.Reason}}
	var e entry
	switch x.plan.Kind {
	case policy.KindRead:
		e = x.explainRead(&ex)
	case policy.KindWrite:
		ex.Outcome.Result = policy.Write
		if x.plan.Route.OnWrite.Mode == policy.Behind {
			ex.Outcome = policy.Outcome{Result: policy.Queued, Reason: policy.WriteBehind}
		}
	case policy.KindInvalid:
		ex.Outcome.Result = policy.Refused
	}
	if id, guarded := x.plan.GuardedID(); guarded {
		verdict, sentence := x.route.guard.Explain(id)
		if ex.Guard = sentence; refusalOf(verdict) != policy.NoReason && !e.usable && !e.exists() {
			ex.Outcome = policy.Outcome{Result: policy.Refused, Reason: refusalOf(verdict)}
		}
	}
	return ex
}

func (x *exchange) explainRead(ex *Explanation) entry {
	e := x.find(nil)
	inMemory := e.record
	if !e.usable {
		e = x.find(x.loadAny)
	}
	if ex.Vary = e.vary; e.record != nil && e.record.Kind == store.Answer {
		ex.Record, ex.InRedis, ex.Purged = e.record, e.record != inMemory, e.purged
	}
	switch {
	case e.usable:
		ex.Outcome = x.outcomeOfHit(&e)
	case e.solitary() && e.record.Kind == store.Unshared:
		ex.Outcome = policy.Outcome{Result: policy.Pass, Reason: e.record.Reason}
	default:
		ex.Outcome = policy.Outcome{Result: policy.Miss, Reason: e.reason}
	}
	return e
}
