package policy

import (
	"net/http"
	"slices"
	"strings"
)

// Limits on what a request may bring.
const (
	maxTarget   = 32 << 10 // a longer URL is refused
	MaxReadBody = 1 << 20  // a POST with a longer body is not answered from a record
)

// Classify fills p with what is to be done with r.
func (rs *Routes) Classify(r *Request, p *Plan) {
	p.reset(rs, r)
	if p.Reason = p.route(); p.Reason != NoReason {
		p.Kind = KindInvalid
		return
	}
	p.takeHeader()
	if p.Kind, p.Reason = p.kindByMethod(); p.Kind != KindRead {
		p.countCookies() // so that a write has the same Caller as the writer's reads
		return
	}
	if p.Reason = p.reasonToPass(); p.Reason == NoReason {
		p.Reason = p.share()
	}
	if p.Reason != NoReason {
		p.Kind = KindPass
		return
	}
	p.buildKey()
}

func (p *Plan) reset(rs *Routes, r *Request) {
	p.routes, p.Request, p.Route = rs, r, rs.all[len(rs.all)-1]
	p.Header, p.keyed, p.credentials, p.query = p.Header[:0], p.keyed[:0], p.credentials[:0], p.query[:0]
	p.classes, p.Key, p.Asks, p.Sharing, p.Path = p.classes[:0], p.Key[:0], Asks{}, Open, ""
	p.override, p.hasCaller, p.trusted = "", false, rs.trusts(r.Peer)
}

// route matches the path, or says why the request cannot be forwarded at all.
func (p *Plan) route() Reason {
	switch target := p.Request.Target; {
	case len(target) > maxTarget:
		return URLTooLong
	case !strings.HasPrefix(target, "/"):
		return BadRequest
	}
	p.Path, p.ambiguous = canonicalPath(p.Request.Path())
	p.Route = p.routes.match(p.Path, &p.params)
	if p.ambiguous && p.Route.movesPaths() && p.mayEscape() {
		return AmbiguousPath
	}
	return NoReason
}

// mayEscape reports whether the origin could resolve an ambiguous path to one outside the part that the route opens.
func (p *Plan) mayEscape() bool {
	_, stripped := cutPathPrefix(p.Request.Target, p.Route.StripPrefix)
	return !stripped || hasDotSegment(unescape(p.Request.Path()))
}

// takeHeader keeps the end-to-end part of the header and sorts it into classes.
func (p *Plan) takeHeader() {
	header := p.Request.Header
	named := connectionOptions(header)
	for _, f := range header {
		if named != nil && named[f.Name] {
			continue
		}
		c := classOf(f.Name)
		switch c {
		case hopByHop:
			continue
		case forwarding:
			if !p.trusted || f.Name == "X-Forwarded-For" {
				continue
			}
		case asking:
			if f.Name == "Range" && !strings.HasPrefix(f.Value, "bytes=") {
				c = selecting
				break
			}
			p.Asks.note(f, header)
		case credential:
			p.credentials = append(p.credentials, f)
		case overriding:
			if strings.Contains(strings.ToLower(f.Name), "method") {
				p.override = strings.ToUpper(f.Value)
			}
		}
		p.send(f, c)
	}
	if p.Request.TLS && !p.Header.Has("X-Forwarded-Proto") {
		p.send(Field{"X-Forwarded-Proto", "https"}, forwarding)
	}
	p.credentials.sortByName()
}

func (p *Plan) send(f Field, c class) {
	p.Header, p.classes = append(p.Header, f), append(p.classes, c)
}

func (p *Plan) dropHeaders(drop func(Field, class) bool) {
	kept := 0
	for i, f := range p.Header {
		if !drop(f, p.classes[i]) {
			p.Header[kept], p.classes[kept] = f, p.classes[i]
			kept++
		}
	}
	p.Header, p.classes = p.Header[:kept], p.classes[:kept]
}

// connectionOptions returns the headers that Connection names, which are hop-by-hop for this message.
func connectionOptions(header Fields) map[string]bool {
	value := header.Get("Connection")
	if value == "" || value == "keep-alive" || value == "close" {
		return nil
	}
	named := map[string]bool{}
	for name := range members(value) {
		named[http.CanonicalHeaderKey(name)] = true
	}
	return named
}

func (p *Plan) kindByMethod() (Kind, Reason) {
	switch method := p.Request.Method; {
	case p.Method() != method:
		return KindWrite, IsWrite
	case method == http.MethodGet || method == http.MethodHead:
		if p.Route.PostReads == GraphQLReads && mutatesInURL(p.Request.Target) {
			return KindWrite, IsWrite
		}
		return KindRead, NoReason
	case method == http.MethodPost && p.Route.PostReads != NoPostReads:
		return p.kindByBody()
	case isSafe(method):
		return KindPass, UncachedMethod
	}
	return KindWrite, IsWrite
}

func (p *Plan) kindByBody() (Kind, Reason) {
	r := p.Request
	switch {
	case r.HasBody && r.Body == nil:
		return KindNeedsBody, NoReason
	case p.Route.PostReads == GraphQLReads:
		return graphQLKind(r)
	case len(r.Body) > MaxReadBody:
		return KindPass, RequestBody
	}
	return KindRead, NoReason
}

// isSafe knows the methods that are registered as safe. Any other may be a write (RFC 9111, section 4.4).
func isSafe(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "PROPFIND", "REPORT", "SEARCH", "QUERY":
		return true
	}
	return false
}

func (p *Plan) reasonToPass() Reason {
	switch {
	case p.Upgrade() != "":
		return Upgrade
	case p.ambiguous:
		return AmbiguousPath
	case !p.Route.Cache:
		return CacheOff
	case slices.Contains(p.classes, overriding):
		return RequestOverride
	case p.Request.HasBody && !p.IsPost():
		return RequestBody
	case p.Asks.precondition:
		return Precondition
	}
	return NoReason
}

// Upgrade returns the protocol that the client asks to switch to, if any. An offer of h2c is not one: clients such
// as Java's make it on every plain request, and a tunnel to the origin would take their requests past the cache.
func (p *Plan) Upgrade() string {
	protocol := p.Request.Header.Get("Upgrade")
	if protocol == "" || Lists(protocol, "h2c") || !Lists(p.Request.Header.Get("Connection"), "upgrade") {
		return ""
	}
	return protocol
}
