package origin

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestClientsGoBeforeBackgroundWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newFarm(t, "a").pool
		p.queue.slots = 1
		release, _ := p.Admit(t.Context(), nil)
		var order []string
		var waiters sync.WaitGroup
		enter := func(name string, priority *Priority) {
			waiters.Go(func() {
				if release, err := p.Admit(t.Context(), priority); err == nil {
					order = append(order, name)
					release()
				}
			})
			synctest.Wait()
		}
		late, early := new(Priority), new(Priority)
		early.Raise()
		enter("refresh", new(Priority))
		enter("raised while waiting", late)
		enter("client", nil)
		enter("raised before", early)
		late.Raise()
		release()
		release()
		waiters.Wait()
		if want := []string{"client", "raised before", "raised while waiting", "refresh"}; !slices.Equal(order, want) {
			t.Errorf("the order was %q", order)
		}
		if status := p.Status(); status.InFlight != 0 || status.Queued != 0 {
			t.Errorf("left with %+v", status)
		}
	})
}

func TestALongQueueThatMovesFailsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFarm(t, "a")
		f.pool.queue.slots = 4
		f.set("a", func(http.ResponseWriter, *http.Request) { time.Sleep(testTimeout / 3) })
		var clients sync.WaitGroup
		var answered atomic.Int64
		start := time.Now()
		for range 400 {
			clients.Go(func() {
				if release, err := f.pool.Admit(t.Context(), nil); err == nil {
					defer release()
					if f.get("/").status == http.StatusOK {
						answered.Add(1)
					}
				}
			})
		}
		clients.Wait()
		if answered.Load() != 400 || time.Since(start) != 100*testTimeout/3 {
			t.Errorf("%d answers in %s", answered.Load(), time.Since(start))
		}
	})
}

func TestAQueueThatIsStuckOrFullRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newFarm(t, "a").pool
		p.queue.slots = 0
		for range maxQueuedBackground {
			if _, err := p.queue.join(new(Priority)); err != nil {
				t.Fatal(err)
			}
		}
		start := time.Now()
		if _, err := p.Admit(t.Context(), new(Priority)); !errors.Is(err, ErrBusy) || time.Since(start) != 0 {
			t.Errorf("past the limit: %v after %s", err, time.Since(start))
		}
		if _, err := p.Admit(t.Context(), nil); !errors.Is(err, ErrBusy) || time.Since(start) != testTimeout {
			t.Errorf("a client: %v after %s", err, time.Since(start))
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := p.Admit(ctx, nil); err == nil || MayHaveArrived(err) || p.Status().Queued != maxQueuedBackground {
			t.Errorf("a client that left: %v, %+v", err, p.Status())
		}
	})
}

func TestSlotsAreNeitherLostNorExceeded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := &queue{slots: rapid.IntRange(1, 3).Draw(t, "slots")}
		var present []*waiter // nil for one that got its slot at once
		t.Repeat(map[string]func(*rapid.T){
			"join": func(t *rapid.T) {
				w, _ := q.join(&Priority{raised: rapid.Bool().Draw(t, "raised")})
				present = append(present, w)
			},
			"raise or leave": func(t *rapid.T) {
				if len(present) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(present)-1).Draw(t, "which")
				switch w := present[i]; {
				case w == nil:
					q.release()
				case rapid.Bool().Draw(t, "raise"):
					w.promote()
					return
				default:
					w.leave()
				}
				present = slices.Delete(present, i, i+1)
			},
			"": func(t *rapid.T) {
				if taken, waiting := q.size(); taken != min(len(present), q.slots) || taken+waiting != len(present) {
					t.Fatalf("%d present, but %d slots taken and %d waiting", len(present), taken, waiting)
				}
			},
		})
	})
}
