package bloom

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"forecache/bloom/source"
	"forecache/policy"
)

// settings are what the routes of a family have in common. A family whose settings are equal lives through a reload.
type settings struct {
	name            policy.Family
	label           string // of the leading route
	strict          bool   // any of the routes is
	fingerprint     string // of the source; empty if there is none
	file            string
	every           time.Duration
	falsePositives  float64
	probesPerSecond int
	originTimeout   time.Duration
}

// version is what a snapshot must have been made under to be relied on.
func (s settings) version(fileSum uint64) string {
	return fmt.Sprintf("%s-%x-%g-%t", s.fingerprint, fileSum, s.falsePositives, s.strict)
}

// group is the guarded routes of one family. The first leads: the one with the source, or else the shortest.
type group []*policy.Route

func groupsOf(routes *policy.Routes) []group {
	var groups []group
	places := map[policy.Family]int{}
	for _, route := range routes.All() {
		if route.Guard == nil {
			continue
		}
		i, ok := places[route.Family()]
		if !ok {
			i, groups = len(groups), append(groups, nil)
			places[route.Family()] = i
		}
		groups[i] = append(groups[i], route)
	}
	rank := func(route *policy.Route) int {
		if route.Guard.Source != nil {
			return 0
		}
		return len(route.Pattern)
	}
	for _, g := range groups {
		slices.SortStableFunc(g, func(a, b *policy.Route) int { return cmp.Compare(rank(a), rank(b)) })
	}
	return groups
}

func (g group) settings() settings {
	lead := g[0]
	s := settings{
		name:            lead.Family(),
		label:           lead.Label(),
		strict:          slices.ContainsFunc(g, func(r *policy.Route) bool { return r.Guard.Mode == policy.Strict }),
		falsePositives:  lead.Guard.FalsePositives,
		probesPerSecond: lead.Guard.ProbesPerSecond,
		originTimeout:   lead.Origin.Timeout,
	}
	if from := lead.Guard.Source; from != nil {
		s.fingerprint, s.file, s.every = source.Fingerprint(lead), from.File, from.Every
	}
	return s
}

// Validate checks what no single route shows: that a strict guard has a source in its family, and that a family has
// only one. Its error is a *policy.RouteError.
func Validate(routes *policy.Routes) error {
	for _, g := range groupsOf(routes) {
		lead := g[0]
		for _, route := range g {
			switch from := route.Guard.Source; {
			case route.Guard.Mode == policy.Strict && lead.Guard.Source == nil:
				err := fmt.Errorf("the guard of %s is strict and has no source; add guard.source, or use mode: probe",
					route.Label())
				return &policy.RouteError{Index: route.Index(), Other: -1, Err: err}
			case from != nil && (group{route}).listed() != g.listed():
				err := fmt.Errorf("%s shares its filter with %s, which has another source; keep only one of them",
					route.Label(), lead.Label())
				return &policy.RouteError{Index: route.Index(), Other: lead.Index(), Err: err}
			}
		}
	}
	return nil
}

// listed identifies the list that the group's source gives.
func (g group) listed() string { return source.Fingerprint(g[0]) + g[0].Guard.Source.File }

// CheckSource reads the start of a route's source, through a transport to its origin, and says what it found.
func CheckSource(ctx context.Context, route *policy.Route, transport http.RoundTripper) (string, error) {
	summary, whole, err := source.New(route, transport).Sample(ctx)
	switch {
	case err != nil:
		return "", err
	case whole:
		return fmt.Sprintf("%d IDs", summary.IDs), nil
	}
	return fmt.Sprintf("%d IDs, and more to follow", summary.IDs), nil
}
