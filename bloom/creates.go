package bloom

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"forecache/bloom/filter"
)

const (
	maxCreates = 4096
	// createPatience is how long after a create began a read will still wait for it, rather than probe.
	createPatience = time.Second
)

// creates are the writes in flight, anywhere in the fleet, that may create an ID. The origin can show a new ID to
// others, in a list or a webhook, before its answer to the write has come back through the proxy. So a strict guard
// calls no ID missing until the creates that were in flight when it was asked have ended.
type creates struct {
	count atomic.Int32 // len(begun), for readers that take no lock

	mu    sync.Mutex
	begun map[filter.Key]time.Time
	ended chan struct{} // closed and replaced whenever one ends
}

func newCreates() *creates {
	return &creates{begun: map[filter.Key]time.Time{}, ended: make(chan struct{})}
}

func (c *creates) inFlight() bool { return c.count.Load() > 0 }

// begin reports whether there was room to track the write.
func (c *creates) begin(write filter.Key) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.begun) >= maxCreates {
		return false
	}
	c.begun[write] = time.Now()
	c.count.Store(int32(len(c.begun)))
	return true
}

func (c *creates) end(write filter.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.begun, write)
	c.changed()
}

// abandon stops tracking the writes that began no later than t.
func (c *creates) abandon(t time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.begun, func(_ filter.Key, began time.Time) bool { return !began.After(t) })
	c.changed()
}

func (c *creates) changed() {
	c.count.Store(int32(len(c.begun)))
	close(c.ended)
	c.ended = make(chan struct{})
}

// oldest returns when the oldest write began, or the zero time, and a channel that is closed when that may change.
func (c *creates) oldest() (began time.Time, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.begun {
		if began.IsZero() || t.Before(began) {
			began = t
		}
	}
	return began, c.ended
}

// await waits for the writes that are in flight now, and reports whether they all ended in time.
func (c *creates) await(ctx context.Context) bool {
	for asked := time.Now(); c.inFlight(); {
		began, changed := c.oldest()
		if began.IsZero() || began.After(asked) {
			break
		}
		select {
		case <-changed:
		case <-time.After(time.Until(began.Add(createPatience))):
			return false
		case <-ctx.Done():
			return false
		}
	}
	return true
}
