package policy

import (
	"math"
	"time"
)

// Instant is a time of day in nanoseconds since 1970. Records travel between machines, so it is not monotonic.
type Instant int64

// At returns the instant of t.
func At(t time.Time) Instant { return Instant(t.UnixNano()) }

// Add returns the instant d later, or the last that there is.
func (i Instant) Add(d time.Duration) Instant {
	if sum := i + Instant(d); d < 0 || sum >= i {
		return sum
	}
	return math.MaxInt64
}

// Sub returns the time from j to i.
func (i Instant) Sub(j Instant) time.Duration { return time.Duration(i - j) }

// Freshness says when a record may be used.
type Freshness struct {
	Requested Instant       // when its fetch began
	Delta     time.Duration // how long the fetch took
	Born      Instant       // when its age was zero
	Lifetime  time.Duration // as the origin or the route gave it, before jitter
	Expiry    Instant
	Until     Instant // the end of its last window

	WhileRevalidate, IfError time.Duration // stale windows, from Expiry
	MayBeStale               bool          // clients may ask for it stale, too
}

// Age is the value of the Age header.
func (f *Freshness) Age(now Instant) time.Duration { return max(now.Sub(f.Born), 0) }

// Reusable reports whether the record can ever answer a request that the origin has not seen. If not, there is no
// use in waiting for another client's fetch.
func (f *Freshness) Reusable() bool { return f.Lifetime > 0 || f.WhileRevalidate > 0 }

// RefreshesEarly decides whether a hit starts a refresh, given u in (0, 1]. It is XFetch, but never in the first half
// of a lifetime: that bounds the extra load when a fetch takes about as long as its answer lasts.
func (f *Freshness) RefreshesEarly(now Instant, beta, u float64) bool {
	left := f.Expiry.Sub(now)
	return left <= f.Expiry.Sub(f.Requested.Add(f.Delta))/2 && xfetch(left, f.Delta, beta, u)
}

// xfetch is the rule now - delta*beta*ln(u) >= expiry, from Vattani, Chierichetti and Lowenstein, "Optimal
// Probabilistic Cache Stampede Prevention".
func xfetch(left, delta time.Duration, beta, u float64) bool {
	const mostLog = 37 // -ln(u) for the least u that 53 random bits give; beyond it most hits are spared the logarithm
	reach := float64(delta) * beta
	return float64(left) <= reach*mostLog && float64(left) <= -reach*math.Log(u)
}

// Standing says whether a record's age lets it answer this request: NoReason if it is fresh, StaleWhileRevalidate or
// MaxStale if it will do though stale, and otherwise Expired or ClientRefresh.
func (p *Plan) Standing(f *Freshness, now Instant) Reason {
	left := f.Expiry.Sub(now)
	switch {
	case p.Route.ClientRefresh && p.wantsFresher(f, now):
		return ClientRefresh
	case left > 0:
		return NoReason
	case -left < f.WhileRevalidate:
		return StaleWhileRevalidate
	case f.MayBeStale && -left < parseDirectives(p.Asks.CacheControl).maxStale.value:
		return MaxStale
	}
	return Expired
}

func (p *Plan) wantsFresher(f *Freshness, now Instant) bool {
	d := parseDirectives(p.Asks.CacheControl)
	return d.noCache || !d.present && Lists(p.Asks.pragma, "no-cache") ||
		d.maxAge.given && f.Age(now) >= d.maxAge.value ||
		d.minFresh.given && f.Expiry.Sub(now) < d.minFresh.value
}

// ServesIfError reports whether a record may stand in for an origin that is failing (RFC 5861, section 4).
func (p *Plan) ServesIfError(f *Freshness, now Instant) bool {
	window := f.IfError
	if f.MayBeStale {
		window = max(window, parseDirectives(p.Asks.CacheControl).staleIfError.value)
	}
	return now < f.Expiry.Add(window)
}

// MissRule returns what the request's Cache-Control demands if no record answers it: NotCached if the origin must not
// be asked, RequestNoStore if its answer must not be stored, or NoReason.
func (p *Plan) MissRule() Reason {
	switch d := parseDirectives(p.Asks.CacheControl); {
	case d.onlyIfCached:
		return NotCached
	case d.noStore:
		return RequestNoStore
	}
	return NoReason
}
