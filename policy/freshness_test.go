package policy

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// TestXFetchAlone simulates the bare rule, with no lease and no half-life limit, under Poisson arrivals. Every request
// that the rule picks fetches, until the first such fetch has ended.
func TestXFetchAlone(t *testing.T) {
	const delta, expiries, euler = time.Second, 4000, 0.5772
	for _, c := range []struct{ beta, perDelta float64 }{{1, 100}, {1, 30}, {2, 30}} {
		random := rand.New(rand.NewPCG(1, 2))
		var fetches, early float64
		for range expiries {
			first := time.Duration(math.MinInt64) // how long before the expiry the first fetch began
			for left := scale(delta, 14*c.beta); first == math.MinInt64 || left > first-delta; {
				if xfetch(left, delta, c.beta, 1-random.Float64()) {
					fetches++
					first = max(first, left)
				}
				left -= scale(delta, random.ExpFloat64()/c.perDelta)
			}
			early += first.Seconds()
		}
		fetches, early = fetches/expiries, early/expiries
		wantFetches, wantEarly := math.Exp(1/c.beta), c.beta*(math.Log(c.perDelta*c.beta)+euler)
		t.Logf("beta %v, %v requests a delta: %.2f fetches an expiry (theory %.2f), %.2f deltas early (theory %.2f)",
			c.beta, c.perDelta, fetches, wantFetches, early, wantEarly)
		if math.Abs(fetches/wantFetches-1) > 0.05 || math.Abs(early/wantEarly-1) > 0.03 {
			t.Error("the rule does not behave as the theory says")
		}
	}
}

func TestNoEarlyRefreshInTheFirstHalfOrWithBetaZero(t *testing.T) {
	const unlucky = 1e-15
	at := func(seconds float64) Instant { return At(noon).Add(scale(time.Second, seconds)) }
	f := Freshness{Requested: at(-5), Delta: 5 * time.Second, Expiry: at(10)}
	if f.RefreshesEarly(at(4.9), 1, unlucky) || !f.RefreshesEarly(at(5.1), 1, unlucky) {
		t.Error("refreshes do not begin at half the lifetime")
	}
	if f.RefreshesEarly(at(9.999), 0, unlucky) {
		t.Error("beta 0 refreshes early")
	}
}

func TestStanding(t *testing.T) {
	rs := routesOf(t, route("/a"), route("/obeys", func(r *Route) { r.ClientRefresh = true }))
	f := Freshness{Born: At(noon), Expiry: At(noon.Add(time.Minute)), WhileRevalidate: 10 * time.Second, MayBeStale: true}
	for _, c := range []struct {
		request string
		age     int
		want    Reason
	}{
		{"GET /a | Cache-Control: no-cache, max-age=0", 59, NoReason},
		{"GET /a", 60, StaleWhileRevalidate},
		{"GET /a", 70, Expired},
		{"GET /a | Cache-Control: max-stale=20", 75, MaxStale},
		{"GET /a | Cache-Control: max-stale=20", 85, Expired},
		{"GET /a | Cache-Control: max-stale", 999, MaxStale},
		{"GET /obeys | Pragma: no-cache", 1, ClientRefresh},
		{"GET /obeys | Cache-Control: max-age=0", 0, ClientRefresh},
		{"GET /obeys | Cache-Control: max-age=30", 20, NoReason},
		{"GET /obeys | Cache-Control: min-fresh=50", 20, ClientRefresh},
	} {
		if got := rs.plan(c.request).Standing(&f, At(noon.Add(time.Duration(c.age)*time.Second))); got != c.want {
			t.Errorf("%s at age %d: %q, want %q", c.request, c.age, got, c.want)
		}
	}
}
