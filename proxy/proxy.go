// Package proxy is the life of a request, one file a step:
//
//	serve.go    classify it (receive.go, if it came through net/http), and send it one of three ways
//	read.go     a read: look up (lookup.go), join a flight (flight.go), fetch (fetch.go), store (keep.go)
//	            and deliver (deliver.go). The lane first asks for a look-up in memory alone (hit.go).
//	pass.go     a pass: forward it (outbound.go) and relay the answer (relay.go)
//	write.go    a write: forward it, purge, and then relay the answer; or queue it (behind.go)
//
// What to do is decided by package policy. This package does it.
package proxy

import (
	"context"
	"crypto/rand"
	"net"
	"strings"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"forecache/policy"
	"forecache/store"
	"forecache/store/blob"
	"forecache/store/conn"
	"forecache/store/journal"
	"forecache/store/outbox"
)

// Options are the parts that a Proxy is made of. The caller closes Conn and Journal, after the Proxy.
type Options struct {
	Memory  int64      // bytes of records to keep
	Conn    *conn.Conn // nil without Redis
	Journal *journal.Journal
	Outbox  *outbox.Outbox // nil without Redis
	Log     *zap.Logger
	Dial    func(ctx context.Context, network, address string) (net.Conn, error) // to origins; nil for TCP

	// EchoRequestID gives every answer an X-Request-Id, by which it can be found in the access log.
	EchoRequestID bool
}

// Proxy answers requests from its store or from the origin. It needs Load before its first request.
type Proxy struct {
	options   Options
	journal   *journal.Journal
	store     *store.Store
	pseudonym string // in Via; its own for each instance, so that a chain of proxies is not taken for a loop

	loading sync.Mutex
	rules   atomic.Pointer[rules]
	courier *outbox.Courier // started by the first Load

	flights      flights
	buffers      *buffers
	deliveries   *deliveries
	exchanges    sync.Pool
	relayBuffers sync.Pool
	problems     [policy.Reasons]blob.Blob

	life context.Context // of the work that outlives its client
	stop context.CancelFunc
}

// New returns a proxy with no routes.
func New(options Options) *Proxy {
	p := &Proxy{
		options:    options,
		journal:    options.Journal,
		store:      store.New(options.Memory, options.Conn, options.Journal),
		pseudonym:  policy.CacheName + "-" + strings.ToLower(rand.Text()[:8]),
		flights:    flights{byKey: map[string]*flight{}},
		buffers:    newBuffers(options.Memory),
		deliveries: newDeliveries(options.Memory),
		problems:   problemBodies(),
	}
	p.exchanges.New = func() any { return &exchange{proxy: p} }
	p.relayBuffers.New = func() any { return new([relayBuffer]byte) }
	p.life, p.stop = context.WithCancel(context.Background())
	return p
}

// Close cuts the fetches that are still running, frees their leases and stops everything. Call it once the server
// has no more requests for the proxy.
func (p *Proxy) Close() {
	p.stopDelivering()
	p.stop()
	p.flights.drain()
	if r := p.rules.Load(); r != nil {
		r.close(nil)
	}
	p.store.Close()
}

// Purge ends the selected records on every instance. Its only errors are faults in the selection.
func (p *Proxy) Purge(ctx context.Context, selection policy.Selection, soft bool) (journal.Receipt, error) {
	names, err := p.Routes().Names(selection)
	if err != nil {
		return journal.Receipt{}, err
	}
	entry := journal.Entry{Hard: names}
	if soft {
		entry = journal.Entry{Soft: names}
	}
	return p.journal.Append(ctx, entry), nil
}
