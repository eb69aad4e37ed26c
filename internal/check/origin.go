package check

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"forecache/bloom"
	"forecache/policy"
	"forecache/proxy/origin"
)

// originProbes has a probe for each server. Each gets a pool of its own, or failover would hide a dead one.
func originProbes(routes *policy.Routes) (probes []probe) {
	seen := map[string]bool{}
	for _, route := range routes.All() {
		for _, server := range route.Origin.URLs {
			alone := *route.Origin
			alone.URLs = []*url.URL{server}
			if !seen[server.String()] {
				probes = append(probes, func(ctx context.Context) []Finding { return reach(ctx, &alone) })
			}
			seen[server.String()] = true
		}
	}
	return probes
}

// reach asks for the root. An API need not have one, so any answer shows that the server is there.
func reach(ctx context.Context, o *policy.Origin) []Finding {
	pool := origin.New(o, origin.Options{})
	defer pool.Close()
	server := o.URLs[0]
	subject, start := "origin "+server.String(), time.Now()
	request := &http.Request{Method: http.MethodGet, URL: origin.URL(server.EscapedPath() + "/"), Header: http.Header{}}
	answer, err := pool.RoundTrip(request.WithContext(ctx))
	if errors.Is(err, context.DeadlineExceeded) {
		return found(Fault, subject, "gave no answer in %s; check the URL and any firewall",
			time.Since(start).Round(time.Second))
	} else if err != nil {
		return found(Fault, subject, "%v; check the URL, and that the server is running",
			cmp.Or(errors.Unwrap(err), err))
	}
	defer answer.Body.Close()
	switch {
	case strings.Contains(answer.Header.Get("Cache-Status"), policy.CacheName):
		return found(Warning, subject, "is itself a Forecache; point origin at the API unless you mean to stack them")
	case server.Scheme == "http" && strings.HasPrefix(answer.Header.Get("Location"), "https://"+server.Hostname()):
		return found(Warning, subject, "redirects to HTTPS; start the URL with https://")
	case answer.StatusCode >= http.StatusInternalServerError:
		return found(Warning, subject, "is there, but answers GET / with %d", answer.StatusCode)
	default:
		return found(OK, subject, "answers in %d ms (GET / gives %d)", time.Since(start).Milliseconds(),
			answer.StatusCode)
	}
}

func sourceProbes(routes *policy.Routes) (probes []probe) {
	for _, route := range routes.All() {
		if route.Guard != nil && route.Guard.Source != nil {
			probes = append(probes, func(ctx context.Context) []Finding { return readSource(ctx, route) })
		}
	}
	return probes
}

func readSource(ctx context.Context, route *policy.Route) []Finding {
	pool := origin.New(route.Origin, origin.Options{})
	defer pool.Close()
	subject := "ID source of " + route.Label()
	summary, err := bloom.CheckSource(ctx, route, pool)
	if err != nil {
		return found(Fault, subject, "%v", err)
	}
	return found(OK, subject, "%s", summary)
}
