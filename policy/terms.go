package policy

import (
	"net/http"
	"time"
)

// revalidationWindow is how long past its expiry a record is kept for the sake of its validator.
const revalidationWindow = 10 * time.Minute

// Terms say whether an answer may be stored, for whom, and for how long.
type Terms struct {
	Refusal Reason // why it may not be stored, or NoReason
	Vary    Vary
	Public  bool // requests with any credentials may have it

	route      *Route
	sharing    Sharing
	post       bool
	directives directives
	lifetime   time.Duration
	source     lifetimeSource
	age        time.Duration
	date       time.Time // zero if the origin gave none
	validator  bool
}

type lifetimeSource uint8

const (
	noSource lifetimeSource = iota
	fromRoute
	fromMaxAge
	fromExpires
)

// Judge reads the head of the origin's answer to a read (RFC 9111, section 3). There are no heuristic lifetimes.
func (p *Plan) Judge(status int, answer http.Header, now time.Time) Terms {
	t := Terms{route: p.Route, sharing: p.Sharing, post: p.IsPost()}
	t.validator = !t.post && (answer.Get("Etag") != "" || answer.Get("Last-Modified") != "")
	if !p.Route.Override {
		t.readOrigin(answer, now)
	}
	if t.source == noSource {
		t.readRoute(status)
	}
	t.Public = t.directives.public || t.directives.sMaxAge.given
	if t.Refusal = t.refusal(status, answer); t.Refusal != NoReason {
		return t
	}
	for first := range members(fieldOf(answer, "Age")) {
		t.age, _ = parseSeconds(first) // a malformed one is ignored (section 5.1)
		break
	}
	t.Vary = p.varyOf(fieldOf(answer, "Vary"))
	// A bare validator is no promise that the answer is the same for everyone: two tenants' data can well have one
	// Last-Modified. So unless the origin has both spoken of caching and given a tag, it is kept for the very same
	// request alone.
	if t.lifetime == 0 && p.Route.TTL == 0 && (!t.directives.present || answer.Get("Etag") == "") {
		t.Vary = append(Vary{everyHeader}, t.Vary...)
	}
	return t
}

func (t *Terms) readOrigin(answer http.Header, now time.Time) {
	expires := answer["Expires"]
	if answer["Cdn-Cache-Control"] != nil {
		if t.directives = parseTargeted(fieldOf(answer, "Cdn-Cache-Control")); t.directives.present {
			expires = nil
		}
	}
	d := &t.directives
	if !d.present {
		*d = parseDirectives(fieldOf(answer, "Cache-Control"))
	}
	if !d.present && expires == nil {
		d.noCache = Lists(fieldOf(answer, "Pragma"), "no-cache")
	}
	switch {
	case d.noCache:
		t.source = fromMaxAge
	case d.sMaxAge.given || d.maxAge.given:
		t.source, t.lifetime = fromMaxAge, d.sMaxAge.or(d.maxAge.value)
	case expires != nil:
		t.source = fromExpires
	default:
		return
	}
	t.date, _ = http.ParseTime(answer.Get("Date"))
	if t.source == fromExpires {
		if t.date.IsZero() {
			t.date = now
		}
		if at, err := http.ParseTime(expires[0]); err == nil { // a malformed date is in the past (section 5.3)
			t.lifetime = min(max(at.Sub(t.date), 0), maxSeconds*time.Second)
		}
	}
}

func (t *Terms) readRoute(status int) {
	switch route := t.route; {
	case status == http.StatusOK, status == http.StatusNonAuthoritativeInfo, status == http.StatusNoContent,
		status == http.StatusCreated && t.post: // some frameworks answer every POST with 201
		t.lifetime = route.TTL
	case status == http.StatusNotFound, status == http.StatusGone:
		t.lifetime = min(route.NotFoundTTL, route.TTL)
	}
	if t.lifetime > 0 {
		t.source = fromRoute
	}
}

func (t *Terms) refusal(status int, answer http.Header) Reason {
	d, sharing := &t.directives, t.sharing
	switch {
	case sharing == PublicOnly && !t.Public:
		return HasCredentials
	case !mayStore(status), d.mustUnderstand && http.StatusText(status) == "",
		sharing == AmongCallers && !IsSuccess(status):
		return UncachedStatus
	case d.noStore && !d.mustUnderstand:
		return NoStore
	case d.private && sharing != PerCaller:
		return Private
	case answer["Set-Cookie"] != nil:
		return SetsCookie
	case Lists(fieldOf(answer, "Vary"), "*"):
		return VaryStar
	case tagBytes(answer) > maxTagBytes:
		return TooManyTags
	case t.lifetime > 0, t.validator && status == http.StatusOK, t.source != noSource && t.staleWindow() > 0:
		return NoReason
	case t.source != noSource:
		return NoCache
	case status != http.StatusOK && (t.route.TTL > 0 || !IsSuccess(status)):
		return UncachedStatus
	}
	return NoLifetime
}

// IsSuccess reports whether a status is 2xx.
func IsSuccess(status int) bool { return status >= 200 && status < 300 }

// AboutRequest reports whether a status answers a part of the request that is in no key, and so says nothing of the
// entry. If it were stored, or ended a record, one client could spoil an entry for all.
func AboutRequest(status int) bool {
	switch status {
	case http.StatusPartialContent, http.StatusNotModified, http.StatusRequestTimeout, http.StatusPreconditionFailed,
		http.StatusRequestedRangeNotSatisfiable, http.StatusExpectationFailed, http.StatusPreconditionRequired,
		http.StatusRequestHeaderFieldsTooLarge:
		return true
	}
	return false
}

func mayStore(status int) bool {
	return status >= http.StatusOK && !AboutRequest(status) && status != http.StatusUnauthorized &&
		status != http.StatusProxyAuthRequired && status != http.StatusTooManyRequests
}

func (t *Terms) forbidsStale() bool { return t.directives.noCache || t.directives.mustRevalidate }

// staleWindow is the longest that the origin itself allows the answer to be served stale.
func (t *Terms) staleWindow() time.Duration {
	if t.forbidsStale() {
		return 0
	}
	return max(t.directives.staleWhileRevalidate.value, t.directives.staleIfError.value)
}

// Freshness dates the answer, which was asked for at requested and was whole at received. The jitter is drawn from u,
// in [0, 1).
func (t *Terms) Freshness(requested, received time.Time, u float64) Freshness {
	route, d := t.route, &t.directives
	f := Freshness{Requested: At(requested), Delta: received.Sub(requested), Lifetime: t.lifetime}
	if t.source == fromRoute {
		f.Born = At(received).Add(-t.age)
		f.Expiry = At(received).Add(scale(t.lifetime, 1+route.Jitter*(2*u-1)))
	} else {
		f.Born = t.born(requested)
		left := max(f.Born.Add(t.lifetime).Sub(At(received)), 0)
		f.Expiry = f.Born.Add(t.lifetime - scale(left, route.Jitter*u))
	}

	// s-maxage forbids stale answers too (section 5.2.2.10), but an origin that pairs it with a stale directive of
	// its own means both.
	f.MayBeStale = !t.forbidsStale() && !d.sMaxAge.given && t.lifetime > 0
	if f.MayBeStale {
		f.WhileRevalidate, f.IfError = route.StaleWhileRevalidate, route.StaleIfError
		if s := t.sharing; s == PerCaller || s == AmongCallers {
			f.IfError = route.CredentialedStaleIfError
		}
	}
	if !t.forbidsStale() {
		f.WhileRevalidate, f.IfError = d.staleWhileRevalidate.or(f.WhileRevalidate), d.staleIfError.or(f.IfError)
	}

	// However stale it arrives, a record lasts until the instances that waited for it have read it.
	f.Until = max(f.Expiry.Add(max(f.WhileRevalidate, f.IfError)), At(received).Add(time.Second))
	if t.validator {
		f.Until = max(f.Until, max(f.Expiry, At(received)).Add(revalidationWindow))
	}
	return f
}

// born is when the answer's age was zero (section 4.2.3).
func (t *Terms) born(requested time.Time) Instant {
	born := requested.Add(-t.age)
	latest := t.date
	if t.source != fromExpires {
		latest = latest.Add(time.Second) // Date is rounded down, which must not cost a short max-age most of its life
	}
	if !t.date.IsZero() && latest.Before(born) {
		born = requested.Add(-min(requested.Sub(latest), maxSeconds*time.Second))
	}
	return At(born)
}

func scale(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }
