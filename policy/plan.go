package policy

import (
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"
)

// Plan is what the policy makes of one request. Routes.Classify fills it, reusing its memory, so a hit allocates
// nothing. It points into its Request.
type Plan struct {
	Request *Request
	Route   *Route
	Kind    Kind
	Reason  Reason // why the request is not a KindRead
	Path    string // canonical

	// Header is what the origin is sent of the request's header, apart from X-Forwarded-For: see ForwardedFor.
	Header Fields
	Asks   Asks

	// The rest is set for a KindRead alone.
	Sharing Sharing
	Key     []byte

	routes      *Routes
	params      chi.Context
	ambiguous   bool    // see canonicalPath
	classes     []class // of each field in Header
	query       []pair  // the pairs that count, sorted
	keyed       Fields  // the part of Header that is in Key, sorted
	credentials Fields  // sorted
	override    string  // the value of a method-override header
	trusted     bool    // the request came from a trusted proxy
	resource    int     // the length of Key before its headers
	openKey     int     // the length of Key without its sharing suffix
	hashed      []byte  // scratch space for what is hashed
	caller      Caller
	hasCaller   bool
}

// Kind is what the proxy does with a request.
type Kind uint8

// The kinds of request.
const (
	KindRead      Kind = iota // may be answered from a record
	KindPass                  // forwarded, with nothing stored or purged
	KindWrite                 // forwarded, then purges
	KindInvalid               // refused
	KindNeedsBody             // a POST that may be a read: set Request.Body and classify again
)

// Sharing says whose answers a read may be given.
type Sharing uint8

// The circles in which answers are shared.
const (
	Open         Sharing = iota // no credentials: those of everyone else without
	PublicOnly                  // those that the origin marked public
	PerCaller                   // those fetched with the same credentials
	AmongCallers                // those of every caller whom the origin has lately accepted
)

// Asks holds the headers of a read that the cache acts on itself.
type Asks struct {
	AcceptEncoding  string
	CacheControl    string
	IfNoneMatch     string
	IfModifiedSince string
	Range           bool
	pragma          string
	precondition    bool
}

// note reads every line of f's name the first time that it meets one.
func (a *Asks) note(f Field, header Fields) {
	var value *string
	switch f.Name {
	case "Accept-Encoding":
		value = &a.AcceptEncoding
	case "Cache-Control":
		value = &a.CacheControl
	case "If-None-Match":
		value = &a.IfNoneMatch
	case "If-Modified-Since":
		value = &a.IfModifiedSince
	case "Pragma":
		value = &a.pragma
	case "Range":
		a.Range = true
	case "If-Match", "If-Unmodified-Since":
		a.precondition = true
	}
	if value != nil && *value == "" && f.Value != "" {
		*value = header.Get(f.Name)
	}
}

// Detach returns the plan of a deep copy of the request, for work that outlives the client.
func (p *Plan) Detach() *Plan {
	detached := new(Plan)
	p.routes.Classify(p.Request.Clone(), detached)
	return detached
}

// Param returns the value of one of the route's parameters, decoded once.
func (p *Plan) Param(name string) string { return unescape(p.params.URLParam(name)) }

// GuardedID returns the ID that the route's guard has a say in. Only reads have one, be they cached or passed.
func (p *Plan) GuardedID() (string, bool) {
	if p.Route.Guard == nil || p.Kind != KindRead && p.Kind != KindPass {
		return "", false
	}
	if p.Reason == UncachedMethod || p.ambiguous || slices.Contains(p.classes, overriding) {
		return "", false
	}
	return p.Param(p.Route.Guard.Param), true
}

// AsRead returns the GET by which a reader like this writer would ask for the same URL.
func (p *Plan) AsRead() *Request {
	w := p.Request
	r := &Request{Method: http.MethodGet, Target: w.Target, Host: w.Host, Peer: w.Peer, TLS: w.TLS}
	byCredential := p.Route.Credentials == PerUser || p.Route.Credentials == SharedCredentials
	for _, f := range w.Header {
		if c := classOf(f.Name); c == forwarding || c == credential && byCredential ||
			strings.HasPrefix(f.Name, "Accept") || f.Name == "User-Agent" {
			r.Header = append(r.Header, f)
		}
	}
	return r
}

// Method is the method that the request stands for: that of a POST's override header, if it names a write.
func (p *Plan) Method() string {
	if p.IsPost() && p.override != "" && !isSafe(p.override) {
		return p.override
	}
	return p.Request.Method
}

// KeyedHeaders lists the headers that are in the key, by name.
func (p *Plan) KeyedHeaders() Fields { return p.keyed }

// CredentialNames lists the headers that count as the request's credentials.
func (p *Plan) CredentialNames() []string {
	names := make([]string, len(p.credentials))
	for i, f := range p.credentials {
		names[i] = f.Name
	}
	return slices.Compact(names)
}

// HasCredentials reports whether the request, as it is sent to the origin, says who the caller is.
func (p *Plan) HasCredentials() bool { return len(p.credentials) > 0 }

// Caller is a cryptographic hash of a request's credentials.
type Caller [sha256.Size]byte

// Caller identifies the request's credentials.
func (p *Plan) Caller() Caller {
	if !p.hasCaller {
		p.hashed = p.hashed[:0]
		for _, f := range p.credentials {
			p.hashed = appendField(p.hashed, f.Name, f.Value)
		}
		p.caller, p.hasCaller = sha256.Sum256(p.hashed), true
	}
	return p.caller
}

// IsPost reports whether the request is a POST, to which neither validators nor ranges apply.
func (p *Plan) IsPost() bool { return p.Request.Method == http.MethodPost }

// DropsCookies reports whether the answer loses its Set-Cookie.
func (p *Plan) DropsCookies() bool {
	return p.Kind == KindRead && p.Route.Credentials == IgnoreCredentials && p.Sharing == Open
}
