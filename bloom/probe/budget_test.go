package probe

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"forecache/bloom/filter"
)

const rate = 20

// simulation puts a budget in front of an origin that has the even keys. It runs on a synctest bubble's clock.
type simulation struct {
	budget  *Budget
	delay   time.Duration
	clients sync.WaitGroup
	ids     atomic.Uint64

	madeUpCalls, refusals, unserved, inFlight, mostInFlight atomic.Int64
}

func simulate(t *testing.T, delay time.Duration, run func(*testing.T, *simulation)) {
	t.Run(fmt.Sprint(delay), func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { run(t, &simulation{budget: NewBudget(rate), delay: delay}) })
	})
}

func (s *simulation) realKey() filter.Key   { return filter.Key(2 * s.ids.Add(1)) }
func (s *simulation) madeUpKey() filter.Key { return s.realKey() + 1 }

func (s *simulation) get(key filter.Key) bool {
	if s.budget.Refuses(key, time.Now()) || !s.budget.Acquire(context.Background(), key) {
		s.refusals.Add(1)
		return false
	}
	n := s.inFlight.Add(1)
	for most := s.mostInFlight.Load(); n > most && !s.mostInFlight.CompareAndSwap(most, n); {
		most = s.mostInFlight.Load()
	}
	finding := Exists
	if key%2 == 1 {
		finding = Missing
		s.madeUpCalls.Add(1)
	}
	time.Sleep(s.delay)
	s.inFlight.Add(-1)
	s.budget.Release(key, finding)
	return true
}

// getWithRetries behaves as a client that obeys Retry-After twice.
func (s *simulation) getWithRetries(key filter.Key) {
	for range 3 {
		if s.get(key) {
			return
		}
		time.Sleep(time.Second)
	}
	s.unserved.Add(1)
}

func (s *simulation) send(perSecond int, lasting time.Duration, client func()) {
	s.clients.Go(func() {
		for range perSecond * int(lasting/time.Second) {
			s.clients.Go(client)
			time.Sleep(time.Second / time.Duration(perSecond))
		}
	})
}

func (s *simulation) coldStart(ids, atOnce int) {
	var next atomic.Int64
	for range atOnce {
		s.clients.Go(func() {
			for next.Add(1) <= int64(ids) {
				s.get(s.realKey())
			}
		})
	}
	s.clients.Wait()
}

func TestAFloodIsHeldToTheRateWhileRealIDsGetThrough(t *testing.T) {
	for _, delay := range []time.Duration{20 * time.Millisecond, 300 * time.Millisecond, 2 * time.Second} {
		simulate(t, delay, func(t *testing.T, s *simulation) {
			s.coldStart(1000, 200) // must not leave the door wide open
			realPerSecond := min(50, int(8*time.Second/delay))
			s.send(1500, 10*time.Second, func() { s.get(s.madeUpKey()) })
			s.send(realPerSecond, 10*time.Second, func() { s.getWithRetries(s.realKey()) })
			s.clients.Wait()
			t.Logf("%d made-up IDs reached the origin", s.madeUpCalls.Load())
			if n := s.madeUpCalls.Load(); n > 300 || n < 50 {
				t.Errorf("%d made-up IDs reached the origin, want 50 to 300", n)
			}
			if n := s.unserved.Load(); n > 0 {
				t.Errorf("%d real IDs were refused three times", n)
			}
		})
	}
}

func TestAFloodThatRetriesGainsNothing(t *testing.T) {
	simulate(t, 20*time.Millisecond, func(t *testing.T, s *simulation) {
		start := time.Now()
		s.send(300, 10*time.Second, func() { s.getWithRetries(s.madeUpKey()) })
		s.clients.Wait()
		if n, most := s.madeUpCalls.Load(), 100+int64(rate*time.Since(start).Seconds()); n > most {
			t.Errorf("%d made-up IDs reached the origin, want at most %d", n, most)
		}
	})
}

func TestAColdCacheIsNeverRefused(t *testing.T) {
	for _, atOnce := range []int{32, 1000} {
		simulate(t, 300*time.Millisecond, func(t *testing.T, s *simulation) {
			s.send(rate/2, 5*time.Second, func() { s.get(s.madeUpKey()) })
			s.coldStart(5000, atOnce)
			if n := s.refusals.Load(); n > 0 {
				t.Errorf("%d requests were refused", n)
			}
			if most := s.mostInFlight.Load(); most > maxInFlight || most < int64(min(atOnce, maxInFlight)) {
				t.Errorf("%d probes were in flight for %d clients", most, atOnce)
			}
		})
	}
}

func TestRationingEndsWithTheFloodThoughRealTrafficGoesOn(t *testing.T) {
	simulate(t, 20*time.Millisecond, func(t *testing.T, s *simulation) {
		s.send(500, 2*time.Second, func() { s.get(s.madeUpKey()) })
		s.send(500, 6*time.Second, func() { s.get(s.realKey()) })
		time.Sleep(1500 * time.Millisecond)
		during := s.budget.Rationing()
		time.Sleep(3500 * time.Millisecond)
		if after := s.budget.Rationing(); !during || after {
			t.Errorf("rationing during the flood: %t, after it: %t", during, after)
		}
		s.clients.Wait()
	})
}

func TestAWaiterThatLeavesTakesNoPlace(t *testing.T) {
	simulate(t, 0, func(t *testing.T, s *simulation) {
		for range minInFlight {
			s.budget.Acquire(t.Context(), s.realKey())
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if s.budget.Acquire(ctx, s.realKey()) {
			t.Fatal("a probe got past the limit")
		}
		s.budget.Release(0, Unclear)
		if !s.budget.Acquire(t.Context(), s.realKey()) {
			t.Error("the free place went to the waiter that had left")
		}
	})
}
