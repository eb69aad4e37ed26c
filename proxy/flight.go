package proxy

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"forecache/policy"
	"forecache/proxy/origin"
	"forecache/store"
	"forecache/store/journal"
)

// Past these, a request that would have to wait gets 503.
const (
	maxFlights = 65_536
	maxWaiters = 65_536
)

// flight is one fetch that many requests wait for. It belongs to the proxy: a client that hangs up ends nothing.
type flight struct {
	*fetch
	arrived  journal.Position // of the request that started it
	priority origin.Priority

	done   chan struct{}
	result result // set before done is closed
}

// result is how a fetch ended.
type result struct {
	store.Ending
	status int // the origin's

	record *store.Record // if Stored, under key, which is the variant that vary selects
	key    string
	vary   policy.Vary
	stale  *store.Record // if Failed, the record that was to be replaced, or nil

	adopted, waited bool // the record was not fetched here; and another instance was fetching it at the time

	// Only the request for which the origin was asked gets the rest.
	own      bool
	response *http.Response // an answer that was not stored, with its body still to read
	verbatim bool           // the origin saw the client's own conditions and range
}

func failed(reason policy.Reason) result {
	return result{Ending: store.Ending{Kind: store.Failed, Reason: reason}}
}

func (res result) discard() {
	if res.response != nil {
		res.response.Body.Close()
	}
}

// flights holds the flights in progress.
type flights struct {
	mu      sync.Mutex
	byKey   map[string]*flight
	closed  bool
	running sync.WaitGroup
	waiters atomic.Int32
}

// newFlight prepares a flight on a deep copy of the request. lead is nil if no client waits.
func (x *exchange) newFlight(e *entry, cause policy.Reason, lead *leader) *flight {
	f := &flight{fetch: x.newFetch(x.plan.Detach(), e, cause, lead), arrived: x.arrived, done: make(chan struct{})}
	if lead != nil {
		f.priority.Raise()
	}
	return f
}

// find returns the key's flight, or nil.
func (fs *flights) find(key []byte) *flight {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.byKey[string(key)]
}

// start returns the flight that runs for f's key: f itself, unless another has got there first, or nil if there are
// too many.
func (fs *flights) start(f *flight) *flight {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if other := fs.byKey[f.key]; other != nil || fs.closed || len(fs.byKey) >= maxFlights {
		return other
	}
	fs.byKey[f.key] = f
	fs.running.Go(func() {
		res := f.fly()
		fs.mu.Lock()
		delete(fs.byKey, f.key)
		fs.mu.Unlock()
		f.land(res)
	})
	return f
}

// launch keeps the answer to a fetch that nobody can join.
func (fs *flights) launch(alone *fetch, rep *reply) *flight {
	f := &flight{fetch: alone, done: make(chan struct{})}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.closed {
		rep.Body.Close()
		return nil
	}
	fs.running.Go(func() { f.land(f.settle(f.keep(rep))) })
	return f
}

// await returns the result of a flight, which may be nil. The one who leads it may get a result before it has ended.
func (fs *flights) await(ctx context.Context, f *flight, lead *leader) result {
	defer fs.waiters.Add(-1)
	if fs.waiters.Add(1) > maxWaiters || f == nil {
		return failed(policy.TooManyWaiters)
	}
	f.priority.Raise()
	var offers <-chan result
	if lead != nil {
		offers = lead.offers
	}
	select {
	case res := <-offers:
		return res
	case <-f.done:
		return f.result
	case <-ctx.Done():
		return failed(policy.ClientGone)
	}
}

func (fs *flights) count() int {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return len(fs.byKey)
}

func (fs *flights) drain() {
	fs.mu.Lock()
	fs.closed = true
	fs.mu.Unlock()
	fs.running.Wait()
}

// fly gets the record, from another flight if it can and from the origin if it must.
func (f *flight) fly() result {
	p := f.proxy
	// The key's last flight may have ended between the request's look-up and its join.
	if r := p.store.Get([]byte(f.key)); r != nil && f.accepts(r, false) {
		return f.adopt(r, true)
	}
	if refusal := f.probe(p.life); refusal != policy.NoReason {
		return failed(refusal)
	}
	defer func() { f.ticket.Done(0) }()

	if !f.unadmitted {
		claim := p.store.Claim(p.life, f.key, f.seen, f.accepts)
		switch f.lease = claim.Lease; {
		case claim.Record != nil:
			p.store.Put(f.key, claim.Record)
			f.ticket.Done(claim.Record.Status)
			return f.adopt(claim.Record, claim.Waited)
		case claim.Ending.Kind != store.Stored:
			return f.hearOf(claim.Ending)
		}
	}

	release, err := f.route.pool.Admit(p.life, &f.priority)
	if err != nil {
		return f.settle(failed(origin.Cause(err)))
	}
	defer release()
	rep, res := f.ask(p.life)
	if rep != nil {
		res = f.keep(rep)
	}
	return f.settle(res)
}

// accepts reports whether a record that turned up makes the fetch needless. If it does not, it may still be a better
// one to revalidate, or to fall back on.
func (f *flight) accepts(r *store.Record, waited bool) bool {
	if f.seen != nil && r.Requested <= f.seen.Requested {
		return false
	}
	if r.Kind == store.Variants {
		return true
	}
	if f.proxy.purged(r, f.arrived) != journal.Valid {
		return false
	}
	if r.Kind != store.Answer || r.Reusable() && (waited || policy.At(time.Now()) < r.Expiry) {
		return true
	}
	f.held = r
	return false
}

func (f *flight) adopt(r *store.Record, waited bool) result {
	return result{record: r, key: f.key, vary: f.vary, adopted: true, waited: waited}
}

// hearOf takes the ending of another instance's flight for this one's.
func (f *flight) hearOf(ending store.Ending) result {
	res := result{Ending: ending, adopted: true}
	if ending.Kind == store.Failed {
		res.stale = f.held
		f.backOff()
	}
	return res
}

// land gives the result to the leader and then to those who wait.
func (f *flight) land(res result) {
	if !res.adopted {
		f.leader.offer(res)
	}
	f.result = f.forOthers(res)
	close(f.done)
}
