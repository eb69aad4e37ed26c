package outbox

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"go.uber.org/zap"

	"forecache/policy"
)

const (
	claimLease       = 5 * time.Second
	renewalsPerLease = 5
	settleInterval   = 100 * time.Millisecond // between tries to record a verdict while Redis is away

	firstBackoff  = 250 * time.Millisecond
	maxBackoff    = 10 * time.Second
	maxRetryAfter = time.Hour
)

// Delivery is one attempt to give a write to the origin.
type Delivery struct {
	ID    ID
	Write *policy.Request
	// Again is true if an earlier attempt may have reached the origin, and perhaps was not followed by its purge.
	Again bool
}

// Fate is what becomes of a write after an attempt.
type Fate string

// The three fates.
const (
	Delivered Fate = "delivered" // it is let go
	Postponed Fate = "postponed" // it stays first in its line
	Refused   Fate = "refused"   // it becomes a dead letter, and its line moves on
)

// Verdict is the result of a Delivery.
type Verdict struct {
	Fate       Fate
	Detail     string        // what happened, for operators; it must hold no secret
	Unsent     bool          // the attempt provably did not reach the origin
	RetryAfter time.Duration // the least wait before the next attempt
}

// claim is the right to deliver the first write of a line.
type claim struct {
	outbox          *Outbox
	token, line     string
	since           time.Time // no later than Redis granted it
	id              ID
	attempts, sends int // this one included
	data            string
}

// carry makes one attempt and records its verdict, while it keeps the claim.
func (c *claim) carry(ctx context.Context, deliver func(context.Context, *Delivery) Verdict) {
	held, letGo := context.WithCancel(ctx)
	var keeper sync.WaitGroup
	keeper.Go(func() { c.keep(held, letGo) })
	defer keeper.Wait()
	defer letGo()

	verdict := c.attempt(held, deliver)
	if verdict.Fate == Refused {
		c.outbox.log.Warn("a queued write was refused and is now a dead letter",
			zap.Stringer("id", c.id), zap.String("cause", verdict.Detail))
	}
	// One try is made even after a shutdown has cut the attempt short, so that the next need not await the lease.
	for c.settle(context.WithoutCancel(ctx), verdict) != nil {
		select {
		case <-held.Done():
			return
		case <-time.After(settleInterval):
		}
	}
}

func (c *claim) attempt(ctx context.Context, deliver func(context.Context, *Delivery) Verdict) Verdict {
	write, err := c.outbox.codec.decode([]byte(c.data))
	switch {
	case errors.Is(err, errDamaged):
		return Verdict{Fate: Refused, Detail: err.Error(), Unsent: true}
	case err != nil:
		return Verdict{Fate: Postponed, Detail: err.Error(), Unsent: true}
	}
	return deliver(ctx, &Delivery{ID: c.id, Write: write, Again: c.sends > 1})
}

// keep renews the claim until ctx ends. It calls lost no later than another instance could claim the line, so that
// an old write is not sent after its successors.
func (c *claim) keep(ctx context.Context, lost func()) {
	lease := c.outbox.lease
	lapse := time.AfterFunc(lease-time.Since(c.since), lost)
	defer lapse.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lease / renewalsPerLease):
		}
		asked := time.Now()
		switch held, err := c.outbox.run(ctx, renewScript, c.line, c.token, lease.Milliseconds()).Bool(); {
		case held:
			lapse.Reset(lease - time.Since(asked))
		case err == nil:
			lost()
		}
	}
}

func (c *claim) settle(ctx context.Context, v Verdict) error {
	wait := max(backoff(c.attempts, rand.Float64()), min(v.RetryAfter, maxRetryAfter))
	// Redis's clock is read in whole milliseconds; one more keeps the wait from falling short of Retry-After.
	return c.outbox.run(ctx, settleScript,
		c.line, c.token, c.id.String(), string(v.Fate), v.Unsent, wait.Milliseconds()+1, v.Detail).Err()
}

// backoff is the wait after a failed attempt: it doubles each time, and chance, in [0, 1), takes up to half of it off.
func backoff(attempts int, chance float64) time.Duration {
	wait := min(firstBackoff<<min(attempts-1, 10), maxBackoff)
	return wait - time.Duration(chance*float64(wait/2))
}
