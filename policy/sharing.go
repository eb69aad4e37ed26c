package policy

import (
	"slices"
	"strings"
)

// maxCredentials bounds the credential headers of a caller who gets entries of their own, each of which multiplies
// a record's names.
const maxCredentials = 8

// share decides whose answers a read may have, or says why it can have nobody's.
func (p *Plan) share() Reason {
	mode, changed := p.Route.Credentials, p.countCookies()
	if namedCookie := changed && p.credentials.Has("Cookie"); mode == IgnoreCredentials && !namedCookie {
		p.credentials, changed = p.credentials[:0], true
	}
	if changed {
		p.dropHeaders(func(_ Field, c class) bool { return c == credential })
		for _, f := range p.credentials {
			p.send(f, credential)
		}
	}
	switch {
	case !p.HasCredentials() && mode == SharedCredentials:
		return NeedsCredentials
	case !p.HasCredentials():
		p.Sharing = Open
	case mode == PerUser && len(p.credentials) > maxCredentials:
		return HasCredentials
	case mode == PerUser:
		p.Sharing = PerCaller
	case mode == SharedCredentials:
		p.Sharing = AmongCallers
	case p.Route.Override: // which ignores "public" too
		return HasCredentials
	default:
		p.Sharing = PublicOnly
	}
	return NoReason
}

// countCookies leaves among the credentials only the cookies that count, and reports whether it had any to sift.
func (p *Plan) countCookies() (changed bool) {
	filter := p.Route.Key.Cookies
	if filter.Mode == KeepAll || !p.credentials.Has("Cookie") {
		return false
	}
	kept := keptCookies(p.credentials, filter)
	p.credentials = slices.DeleteFunc(p.credentials, func(f Field) bool { return f.Name == "Cookie" })
	if kept != "" {
		p.credentials = append(p.credentials, Field{"Cookie", kept})
		p.credentials.sortByName()
	}
	return true
}

func keptCookies(header Fields, filter Filter) string {
	kept := make([]string, 0, 4)
	for _, f := range header {
		if f.Name != "Cookie" {
			continue
		}
		for cookie := range strings.SplitSeq(f.Value, ";") {
			cookie = strings.TrimSpace(cookie)
			if name, _, _ := strings.Cut(cookie, "="); cookie != "" && filter.Keeps(strings.TrimSpace(name)) {
				kept = append(kept, cookie)
			}
		}
	}
	return strings.Join(kept, "; ")
}
