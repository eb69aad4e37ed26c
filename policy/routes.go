package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"
)

// Routes is a whole set of rules: the routes, and the proxies whose word on a client is believed.
type Routes struct {
	all       []*Route
	mux       *chi.Mux
	byPattern map[string]*Route // by the pattern that mux was given; "" is the fallback
	trusted   []netip.Prefix
}

// RouteError is a fault in the pattern of the route at Index. Other is the route that it clashes with, or -1.
type RouteError struct {
	Index, Other int
	Err          error
}

func (e *RouteError) Error() string { return e.Err.Error() }
func (e *RouteError) Unwrap() error { return e.Err }

// NewRoutes takes ownership of the routes. The fallback gets the paths that none of them matches.
func NewRoutes(routes []*Route, fallback *Route, trusted []netip.Prefix) (*Routes, error) {
	rs := &Routes{
		all:       append(slices.Clone(routes), fallback),
		mux:       chi.NewMux(),
		byPattern: map[string]*Route{},
		trusted:   trusted,
	}
	for i, route := range rs.all {
		route.index, route.fingerprint = i, route.digest()
	}
	if err := rs.compile(routes); err != nil {
		return nil, err
	}
	// chi tries regexps in the order in which it got them, so sorting makes the order of the file irrelevant.
	for _, pattern := range slices.Sorted(maps.Keys(rs.byPattern)) {
		if err := rs.register(pattern); err != nil {
			return nil, &RouteError{Index: rs.byPattern[pattern].index, Other: -1, Err: err}
		}
	}
	rs.byPattern[""] = fallback
	return rs, nil
}

func (rs *Routes) compile(routes []*Route) error {
	shapes := map[string]int{}
	patterns := make([]compiled, len(routes))
	for i, route := range routes {
		c, err := compilePattern(route.Pattern)
		if err != nil {
			return &RouteError{Index: i, Other: -1, Err: err}
		}
		if other, taken := shapes[c.shape]; taken {
			err := fmt.Errorf("%s matches the same paths as %s; merge the two", route.Pattern, routes[other].Pattern)
			return &RouteError{Index: i, Other: other, Err: err}
		}
		shapes[c.shape], patterns[i], rs.byPattern[c.pattern] = i, c, route
	}
	// "/me/*" also matches "/me", unless that has a route of its own.
	for i, c := range patterns {
		base, wild := strings.CutSuffix(c.pattern, "/*")
		if _, taken := shapes[strings.TrimSuffix(c.shape, "/*")]; wild && base != "" && !taken {
			rs.byPattern[base] = routes[i]
		}
	}
	return nil
}

func (rs *Routes) register(pattern string) (err error) {
	defer func() {
		if fault := recover(); fault != nil { // chi reports a bad pattern by panicking
			err = fmt.Errorf("%s", strings.TrimPrefix(fmt.Sprint(fault), "chi: "))
		}
	}()
	rs.mux.Get(pattern, http.NotFound)
	return nil
}

// All returns the routes in the order given, and the fallback last.
func (rs *Routes) All() []*Route { return rs.all }

// ByLabel returns the route with that label, or nil. A trailing slash does not matter.
func (rs *Routes) ByLabel(label string) *Route {
	for _, route := range rs.all {
		if strings.TrimSuffix(route.Label(), "/") == strings.TrimSuffix(label, "/") {
			return route
		}
	}
	return nil
}

// Queuing returns a route whose writes are queued, or nil if there is none.
func (rs *Routes) Queuing() *Route {
	for _, route := range rs.all {
		if route.OnWrite.Mode == Behind {
			return route
		}
	}
	return nil
}

// match finds the route of a canonical path, and leaves its parameters in params.
func (rs *Routes) match(path string, params *chi.Context) *Route {
	params.Reset()
	return rs.byPattern[rs.mux.Find(params, http.MethodGet, path)]
}

// digest covers the rules that shape a record. It starts every key, so a record made under other rules is never
// found, and a route whose rules are the same stays warm over a reload.
func (r *Route) digest() string {
	urls := make([]string, len(r.Origin.URLs))
	for i, u := range r.Origin.URLs {
		urls[i] = u.String()
	}
	slices.SortFunc(urls, cmp.Compare)

	shaping := *r
	shaping.Origin, shaping.Guard, shaping.OnWrite = nil, nil, WriteRules{}
	shaping.index, shaping.fingerprint = 0, ""
	rules := fmt.Appendf(nil, "%#v %q %q %t", shaping, urls, r.Origin.Host, r.Origin.PreserveHost)
	if r.Guard != nil { // a stored 404 carries the family's name, and without it no new ID would end it
		rules = fmt.Appendf(rules, " %q", r.Family())
	}
	sum := sha256.Sum256(rules)
	return hex.EncodeToString(sum[:6])
}
