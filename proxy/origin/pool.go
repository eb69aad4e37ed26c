// Package origin carries requests to the servers behind the proxy, and shields them. It balances, fails over,
// stops calling a server that is down, and limits the fetches in flight. It knows nothing of caching.
package origin

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"forecache/policy"
)

// maxSends is how many servers may receive one safe request. A request that crashes a server must not go on to
// crash them all.
const maxSends = 2

// Options are the optional parts of a Pool.
type Options struct {
	Log  *zap.Logger
	Dial func(ctx context.Context, network, address string) (net.Conn, error) // nil: TCP
}

// Pool is the way to one origin. It is safe for concurrent use.
type Pool struct {
	origin     *policy.Origin
	log        *zap.Logger
	transports transports
	servers    []*server
	queue      queue

	turn    atomic.Uint32 // rotates the choice among equally busy servers
	answers atomic.Uint64 // only grows; those in the queue read it as a sign of life

	closing  sync.Mutex // orders the start of a watcher against Close
	life     context.Context
	stop     context.CancelFunc
	watchers sync.WaitGroup
}

// New returns a pool for the origin. It opens no connection until it is used.
func New(origin *policy.Origin, opts Options) *Pool {
	p := &Pool{origin: origin, log: opts.Log, transports: newTransports(origin, opts)}
	if p.log == nil {
		p.log = zap.NewNop()
	}
	p.life, p.stop = context.WithCancel(context.Background())
	p.queue.slots = origin.MaxConcurrency
	for _, u := range origin.URLs {
		p.servers = append(p.servers, &server{scheme: u.Scheme, host: u.Host, base: u.EscapedPath()})
	}
	return p
}

// Close stops the health checks and closes idle connections. Requests in flight finish.
func (p *Pool) Close() {
	p.closing.Lock()
	p.stop()
	p.closing.Unlock()
	p.watchers.Wait()
	p.transports.closeIdle()
}

// RoundTrip is Send for an http.Client.
func (p *Pool) RoundTrip(req *http.Request) (*http.Response, error) {
	return p.Send(req.Context(), req, nil)
}

// Send sends the request to one of the origin's servers and returns the answer as it came: not decoded, and
// with no redirect followed. The request's URL needs only a path and a query; see URL. Every error is an *Error.
//
// A request moves on to another server if it provably was not sent. A safe request with no body does so too, once,
// after no answer, 502, 503 or 504.
func (p *Pool) Send(ctx context.Context, req *http.Request, hints Hints) (*http.Response, error) {
	tried := make([]*server, 0, 4)
	s := p.pick(tried)
	if s == nil {
		closeBody(req)
		return nil, ErrDown
	}
	for sends := 0; ; {
		resp, err := p.send(ctx, s, req, hints)
		if !p.judge(s, resp, err) {
			return finish(req, resp, err)
		}
		if err == nil || err.sent {
			sends++
		}
		if sends > 0 && (sends == maxSends || !repeatable(req)) {
			return finish(req, resp, err)
		}
		tried = append(tried, s)
		if s = p.pick(tried); s == nil {
			return finish(req, resp, err)
		}
		if resp != nil {
			resp.Body.Close()
		}
	}
}

// finish turns the last attempt into Send's result. The body of a request that was not sent is still open,
// having been kept for the next server.
func finish(req *http.Request, resp *http.Response, err *Error) (*http.Response, error) {
	if err == nil {
		return resp, nil
	}
	if !err.sent {
		closeBody(req)
	}
	return nil, err
}

// pick returns the least busy server that is up and has not been tried. If every server is down it returns one that
// is due a trial, or nil.
func (p *Pool) pick(tried []*server) *server {
	var best *server
	first := int(p.turn.Add(1) % uint32(len(p.servers)))
	for i := range p.servers {
		s := p.servers[(first+i)%len(p.servers)]
		if s.down.Load() || slices.Contains(tried, s) {
			continue
		}
		if best == nil || s.busy.Load() < best.busy.Load() {
			best = s
		}
	}
	for i := 0; best == nil && i < len(p.servers); i++ {
		if s := p.servers[(first+i)%len(p.servers)]; !slices.Contains(tried, s) && s.takeTrial() {
			best = s
		}
	}
	return best
}

// repeatable reports whether a second server may be given a request that one has already seen (RFC 9110, 9.2.1).
func repeatable(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return !hasBody(req)
	}
	return false
}

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

func closeBody(req *http.Request) {
	if req.Body != nil {
		req.Body.Close()
	}
}

// Status is a pool's state at one moment.
type Status struct {
	Servers        []ServerStatus `json:"servers"`
	Down           bool           `json:"down"` // every server is down: the breaker is open
	MaxConcurrency int            `json:"max_concurrency"`
	InFlight       int            `json:"in_flight"` // fetches that hold a slot
	Queued         int            `json:"queued"`
}

// ServerStatus is the state of one of the origin's URLs.
type ServerStatus struct {
	URL string `json:"url"` // scheme and host
	Up  bool   `json:"up"`
}

// Status reports which servers are up and how full the queue is.
func (p *Pool) Status() Status {
	status := Status{Down: true, MaxConcurrency: p.origin.MaxConcurrency}
	status.InFlight, status.Queued = p.queue.size()
	for _, s := range p.servers {
		up := !s.down.Load()
		status.Servers = append(status.Servers, ServerStatus{URL: s.String(), Up: up})
		status.Down = status.Down && !up
	}
	return status
}
