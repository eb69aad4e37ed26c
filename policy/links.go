package policy

import (
	"net/http"
	"net/url"
	"strings"
)

// HoldsLinks reports whether a response header of this name has URLs that Relink rewrites.
func HoldsLinks(name string) bool {
	return name == "Location" || name == "Content-Location" || name == "Link"
}

// Relink rewrites the URLs in a header for which HoldsLinks is true, so that those which point at the origin lead
// back through the proxy.
func (p *Plan) Relink(name, value string) string {
	if name != "Link" {
		return p.relink(value)
	}
	var out strings.Builder
	for {
		link, rest, found := CutLink(value)
		if !found {
			return out.String() + value
		}
		out.WriteString(link.before + "<" + p.relink(link.Target) + ">" + link.Params)
		value = rest
	}
}

// Link is one member of a Link header (RFC 8288, section 3), as it is written.
type Link struct {
	Target, Params string
	before         string // the separator from the last one
}

// CutLink returns the first link in a Link header's value, and all that follows its parameters.
func CutLink(value string) (link Link, rest string, found bool) {
	link.before, rest, _ = strings.Cut(value, "<")
	link.Target, rest, found = strings.Cut(rest, ">")
	link.Params, _ = CutUnquoted(rest, ',') // may quote a "<"
	return link, rest[len(link.Params):], found
}

// relink keeps an absolute URL absolute, since many API clients request a "next" link as it stands.
func (p *Plan) relink(reference string) string {
	authority, target := splitReference(reference)
	if authority == nil && !strings.HasPrefix(target, "/") {
		return reference
	}
	scheme, host := p.publicBase()
	atOrigin := authority != nil && p.Route.Origin.serves(authority)
	if authority != nil && !atOrigin && !strings.EqualFold(authority.Host, host) {
		return reference
	}
	if authority != nil && !atOrigin && p.Header.Has("X-Forwarded-Prefix") {
		return reference // the origin was told the public URL, and has used it
	}
	moved, ok := p.Route.clientTarget(target)
	switch {
	case !ok, strings.HasPrefix(moved, "//"), strings.HasPrefix(moved, `/\`): // those two would name another host
		return reference
	case authority == nil || host == "":
		return moved
	case !atOrigin || strings.EqualFold(authority.Host, host):
		return strings.TrimSuffix(reference, target) + moved // it names the proxy already, perhaps by a better scheme
	}
	return scheme + "://" + host + moved
}

// splitReference returns the scheme and host of an HTTP URL, or nil for any other reference, and the rest unchanged.
func splitReference(reference string) (authority *url.URL, target string) {
	scheme, rest, found := strings.Cut(reference, "//")
	if !found || scheme != "" && !strings.EqualFold(scheme, "http:") && !strings.EqualFold(scheme, "https:") {
		return nil, reference
	}
	end := strings.IndexAny(rest, "/?#")
	if end < 0 {
		end = len(rest)
	}
	return &url.URL{Scheme: strings.ToLower(strings.TrimSuffix(scheme, ":")), Host: rest[:end]}, rest[end:]
}

// serves reports whether a URL's host is one of the origin's.
func (o *Origin) serves(u *url.URL) bool {
	host := CanonicalHost(u.Host)
	for _, server := range o.URLs {
		if CanonicalHost(server.Host) == host {
			return true
		}
	}
	return o.Host != "" && CanonicalHost(o.Host) == host
}

// CanonicalHost puts a host in lower case, without a default port.
func CanonicalHost(host string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(host), ":80"), ":443")
}

// LinkedPaths returns the canonical paths, on the proxy, that an answer's Location and Content-Location point at.
// It leaves out URLs on other sites (RFC 9111, section 4.4).
func (p *Plan) LinkedPaths(answer http.Header) []string {
	var paths []string
	for _, name := range [...]string{"Location", "Content-Location"} {
		if path, ok := p.linkedPath(answer.Get(name)); ok {
			paths = append(paths, path)
		}
	}
	return paths
}

func (p *Plan) linkedPath(reference string) (string, bool) {
	base, baseErr := url.ParseRequestURI(p.Request.Path())
	link, err := url.Parse(p.relink(reference))
	if reference == "" || baseErr != nil || err != nil || link.Opaque != "" {
		return "", false
	}
	if _, host := p.publicBase(); link.Host != "" && !strings.EqualFold(link.Host, host) {
		return "", false
	}
	path, _ := canonicalPath(rooted(base.ResolveReference(link).EscapedPath()))
	return path, true
}
