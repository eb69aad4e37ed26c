package origin

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func (f *farm) failRepeatedly() {
	for range failuresAlone {
		f.get("/")
	}
	time.Sleep(testTimeout + time.Millisecond) // a check may hang too
}

func TestTheBreakerOpensAndClosesAgain(t *testing.T) {
	for name, broken := range map[string]http.HandlerFunc{
		"refuses": nil, "crashes": crash, "hangs": hang, "502": status(http.StatusBadGateway),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFarm(t, "a")
				f.set("a", broken)
				f.failRepeatedly()
				if !f.pool.Status().Down {
					t.Fatal("the breaker is closed")
				}
				f.set("a", echo)
				time.Sleep(trialInterval)
				for range 3 {
					if got := f.get("/"); got.status != http.StatusOK {
						t.Fatalf("%s after the origin's return: %+v", trialInterval, got)
					}
				}
			})
		})
	}
}

func TestAnOpenBreakerSpacesCallsOutAndClosesWithoutTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFarm(t, "a")
		f.set("a", status(http.StatusServiceUnavailable))
		f.failRepeatedly()
		before, refused := f.count("a"), 0
		for range 1000 {
			if err := f.get("/").err; errors.Is(err, ErrDown) && !MayHaveArrived(err) {
				refused++
			}
			time.Sleep(time.Millisecond)
		}
		if calls := f.count("a") - before; calls != 4 || refused != 996 {
			t.Errorf("in a second, %d calls and %d refusals", calls, refused)
		}
		f.set("a", status(http.StatusNotFound))
		time.Sleep(checkInterval)
		if f.pool.Status().Down {
			t.Error("the breaker is still open")
		}
	})
}

func TestProvokedErrorsDoNotOpenTheBreaker(t *testing.T) {
	for name, provoked := range map[string]http.HandlerFunc{
		"crash": crash, "timeout": hang, "500": status(http.StatusInternalServerError),
		"503": status(http.StatusServiceUnavailable),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFarm(t, "a")
				f.set("a", func(w http.ResponseWriter, r *http.Request) {
					if strings.HasPrefix(r.URL.Path, "/bad/") {
						provoked(w, r)
					}
				})
				start := time.Now()
				for i := range 100 {
					if got := f.get("/bad/" + strconv.Itoa(i)); errors.Is(got.err, ErrDown) {
						t.Fatalf("request %d was refused", i)
					}
					time.Sleep(10 * time.Millisecond)
				}
				if checks := f.count("check"); checks > 1+int(time.Since(start)/checkInterval) {
					t.Errorf("%d health checks in %s", checks, time.Since(start))
				}
				if got := f.get("/good"); got.status != http.StatusOK {
					t.Errorf("got %+v", got)
				}
			})
		})
	}
}

func TestADeadServerIsEjectedUntilItIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFarm(t, "a", "b")
		f.set("a", echo)
		f.set("b", status(http.StatusBadGateway))
		load := func() {
			for range 100 {
				if got := f.get("/"); got.status != http.StatusOK {
					t.Fatalf("got %+v", got)
				}
				time.Sleep(100 * time.Millisecond)
			}
		}
		load()
		if status := f.pool.Status(); f.count("b") != failuresAmongOthers || status.Down || status.Servers[1].Up {
			t.Fatalf("the dead server got %d calls; %+v", f.count("b"), status)
		}
		f.set("b", echo)
		load()
		if calls := f.count("b") - failuresAmongOthers; calls < 47 {
			t.Errorf("once back, it got %d of 100 calls", calls)
		}
	})
}
