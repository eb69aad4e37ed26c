package proxy

import (
	"net/http"
	"reflect"
	"slices"

	"forecache/bloom"
	"forecache/policy"
	"forecache/proxy/origin"
	"forecache/store"
)

// rules is one configuration, and what runs on its behalf. A request keeps to the rules that it arrived under.
type rules struct {
	routes *policy.Routes
	bound  []route // by Route.Index
	pools  []pool
	guards *bloom.Guards
}

// route is what serves one policy.Route.
type route struct {
	pool     *origin.Pool
	guard    *bloom.Guard // nil if there is none
	observer Observer
	grants   grants
}

type pool struct {
	*origin.Pool
	origin *policy.Origin
}

// Load builds what the routes need, switches to them, and then stops what only the old ones needed. Records, origin
// connections and filters carry over where their settings are the same. After an error nothing has changed.
func (p *Proxy) Load(routes *policy.Routes, observe func(*policy.Route) Observer) error {
	p.loading.Lock()
	defer p.loading.Unlock()
	old := p.rules.Load()
	if old == nil {
		old = &rules{}
	}

	next := &rules{routes: routes, bound: make([]route, len(routes.All()))}
	for i, r := range routes.All() {
		next.bound[i].pool = p.poolFor(r.Origin, next, old)
	}
	var err error
	next.guards, err = bloom.NewGuards(routes, bloom.Deps{
		Journal: p.journal, Conn: p.options.Conn, Leases: p.store.Leases(), Log: p.options.Log,
		Transport: func(r *policy.Route) http.RoundTripper { return next.bound[r.Index()].pool },
	}, old.guards)
	if err != nil {
		next.close(old)
		return err
	}
	for i, r := range routes.All() {
		next.bound[i].guard, next.bound[i].observer = next.guards.For(r), observe(r)
	}

	p.rules.Store(next)
	old.close(next)
	if p.courier == nil {
		p.courier = p.options.Outbox.Start(p.deliverQueued)
	}
	return nil
}

// poolFor gives routes with the same origin one pool, and so one concurrency limit.
func (p *Proxy) poolFor(o *policy.Origin, next, old *rules) *origin.Pool {
	same := func(other pool) bool { return reflect.DeepEqual(o, other.origin) }
	if i := slices.IndexFunc(next.pools, same); i >= 0 {
		return next.pools[i].Pool
	}
	chosen := pool{origin: o}
	if i := slices.IndexFunc(old.pools, same); i >= 0 {
		chosen = old.pools[i]
	} else {
		chosen.Pool = origin.New(o, origin.Options{Log: p.options.Log, Dial: p.options.Dial})
	}
	next.pools = append(next.pools, chosen)
	return chosen.Pool
}

// close stops everything that the other rules, which may be nil, do not share.
func (r *rules) close(other *rules) {
	if r.guards != nil {
		r.guards.Close()
	}
	for _, own := range r.pools {
		if other == nil || !slices.Contains(other.pools, own) {
			own.Close()
		}
	}
}

// Routes returns the routes in force.
func (p *Proxy) Routes() *policy.Routes { return p.rules.Load().routes }

// Guards returns the guards in force.
func (p *Proxy) Guards() *bloom.Guards { return p.rules.Load().guards }

// BytesInFiles returns how much of the proxy's memory is outside the Go heap.
func (p *Proxy) BytesInFiles() int64 { return p.store.BytesInFiles() }

// Status is the proxy's state at one moment.
type Status struct {
	Memory  store.Usage     `json:"memory"`
	Flights int             `json:"flights"`
	Waiters int             `json:"waiters"`
	Origins []origin.Status `json:"origins"`
}

// Status reports how full and how busy the proxy is.
func (p *Proxy) Status() Status {
	s := Status{Memory: p.store.Usage(), Flights: p.flights.count(), Waiters: int(p.flights.waiters.Load())}
	for _, own := range p.rules.Load().pools {
		s.Origins = append(s.Origins, own.Status())
	}
	return s
}
