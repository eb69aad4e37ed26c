package outbox

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const (
	// What one instance delivers at once. It is half the default max_concurrency, so that an origin that hangs on
	// writes still has room for reads.
	maxDeliveries     = 128
	maxDeliveredBytes = 32 << 20
	maxClaimedBytes   = 2 << 20 // by one script, whose reply must come within Redis's timeout

	// pollInterval bounds how long an instance overlooks writes that others accepted and left behind.
	pollInterval = time.Second
)

// Courier delivers queued writes until it is stopped.
type Courier struct {
	outbox  *Outbox
	deliver func(context.Context, *Delivery) Verdict

	busy, busyBytes atomic.Int64
	failing         bool // Redis refused the last claim

	stop, abort context.CancelFunc // the first ends the claiming, the second the deliveries too
	done        chan struct{}
}

// Start starts this instance's one courier, or returns nil if there is no Redis. It calls deliver for several lines
// at once, with a context that ends if the claim is lost.
func (o *Outbox) Start(deliver func(context.Context, *Delivery) Verdict) *Courier {
	if o == nil {
		return nil
	}
	ctx, abort := context.WithCancel(context.Background())
	claiming, stop := context.WithCancel(ctx)
	c := &Courier{outbox: o, deliver: deliver, stop: stop, abort: abort, done: make(chan struct{})}
	go c.run(ctx, claiming)
	return c
}

// Stop claims no more writes and waits for the deliveries in progress. When ctx ends it cuts them short, and their
// writes stay queued.
func (c *Courier) Stop(ctx context.Context) {
	if c == nil {
		return
	}
	c.stop()
	select {
	case <-c.done:
	case <-ctx.Done():
	}
	c.abort()
	<-c.done
}

func (c *Courier) run(ctx, claiming context.Context) {
	var deliveries sync.WaitGroup
	defer close(c.done)
	defer deliveries.Wait()
	for claiming.Err() == nil {
		claims, next := c.claim(ctx)
		for _, claim := range claims {
			size := int64(len(claim.data))
			c.busy.Add(1)
			c.busyBytes.Add(size)
			deliveries.Go(func() {
				claim.carry(ctx, c.deliver)
				c.busy.Add(-1)
				c.busyBytes.Add(-size)
				c.outbox.wake()
			})
		}
		select {
		case <-claiming.Done():
		case <-c.outbox.work:
		case <-time.After(next):
		}
	}
}

// claim takes as many due lines as there is room for, and says when to look again.
func (c *Courier) claim(ctx context.Context) (claims []*claim, next time.Duration) {
	room := maxDeliveries - c.busy.Load()
	if room <= 0 || c.busyBytes.Load() >= maxDeliveredBytes {
		return nil, pollInterval
	}
	o, token, asked := c.outbox, rand.Text(), time.Now()
	reply, err := o.run(ctx, claimScript, token, o.lease.Milliseconds(), room, maxClaimedBytes).StringSlice()
	c.report(err)
	if err != nil {
		return nil, pollInterval
	}
	for fields := range slices.Chunk(reply[1:], 5) {
		claims = append(claims, &claim{
			outbox: o, token: token, since: asked, line: fields[0], id: ID(number(fields[1])),
			attempts: int(number(fields[2])), sends: int(number(fields[3])), data: fields[4],
		})
	}
	if wait := number(reply[0]); wait >= 0 {
		return claims, min(time.Duration(wait)*time.Millisecond, pollInterval)
	}
	return claims, pollInterval
}

// report logs the start of a run of claims that Redis refuses. That it is unreachable is logged by the connection.
func (c *Courier) report(err error) {
	refused := err != nil && answered(err)
	if refused && !c.failing {
		c.outbox.log.Warn("queued writes cannot be claimed", zap.Error(err))
	}
	c.failing = refused
}
