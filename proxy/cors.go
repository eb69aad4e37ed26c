package proxy

import (
	"net/http"
	"sync"

	"forecache/policy"
)

const (
	maxGrants     = 256 // for each route
	maxGrantBytes = 1 << 10
)

// grants remembers the sites whose pages the origin lets read a route's answers. The proxy's own answers get the same
// leave: without it a browser hides them, and a page cannot tell a refused ID from a network error.
type grants struct {
	mu     sync.RWMutex
	bySite map[string]string // header lines, by the request's Origin
}

// learn notes what an answer says. One that says nothing changes nothing, since error pages often lack CORS headers.
func (g *grants) learn(request, answer http.Header) {
	site, allowed := request.Get("Origin"), answer.Get("Access-Control-Allow-Origin")
	if site == "" || allowed == "" || len(site)+len(allowed) > maxGrantBytes {
		return
	}
	lines := policy.AppendLine(make([]byte, 0, 128), "Access-Control-Allow-Origin", allowed)
	if answer.Get("Access-Control-Allow-Credentials") == "true" {
		lines = policy.AppendLine(lines, "Access-Control-Allow-Credentials", "true")
	}
	if g.lines(site) == string(lines) {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.bySite == nil || len(g.bySite) >= maxGrants {
		g.bySite = map[string]string{}
	}
	g.bySite[site] = string(lines)
}

func (g *grants) lines(site string) string {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.bySite[site]
}
