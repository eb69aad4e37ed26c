package policy

import (
	"iter"
	"net/textproto"
	"strings"
)

// class says what a request header means to the cache.
type class uint8

const (
	ordinary   class = iota // may change the answer: in the key unless the origin vouches for it with Vary
	unkeyed                 // sent to the origin, and left out of the key
	asking                  // likewise, and acted on by the cache: see Asks
	selecting               // a Range in a unit of the origin's own, such as "items=0-9": always in the key
	credential              // says who the caller is
	hopByHop                // about one connection: never sent on
	forwarding              // a proxy's word on where the client came from: believed only from a trusted one
	overriding              // asks the origin to use another method or URL
)

// classOf holds the exact list of headers that stay out of keys. docs/http.md repeats it.
func classOf(name string) class {
	switch name {
	case "Accept", "Accept-Language", "Origin", "Content-Type", "X-Requested-With":
		return ordinary // spares the common ones the search for a credential's name
	case "Authorization", "Cookie":
		return credential
	case "Accept-Encoding", "Cache-Control", "Pragma", "Range", "If-Range",
		"If-None-Match", "If-Modified-Since", "If-Match", "If-Unmodified-Since":
		return asking
	case "User-Agent", "Referer", "Priority", "Dnt", "Upgrade-Insecure-Requests", "Via", "Cdn-Loop", "Expect",
		"Content-Length",
		// The client's address.
		"X-Real-Ip", "True-Client-Ip", "Cf-Connecting-Ip", "Cf-Connecting-Ipv6", "Cloudfront-Viewer-Address",
		"X-Envoy-External-Address",
		// Tracing and request IDs.
		"Traceparent", "Tracestate", "Baggage", "Sentry-Trace", "B3", "X-B3-Traceid", "X-B3-Spanid",
		"X-B3-Parentspanid", "X-B3-Sampled", "X-B3-Flags", "X-Ot-Span-Context", "X-Cloud-Trace-Context",
		"X-Datadog-Trace-Id", "X-Datadog-Parent-Id", "X-Datadog-Sampling-Priority", "X-Datadog-Origin",
		"X-Datadog-Tags", "X-Request-Id", "Request-Id", "X-Correlation-Id", "X-Request-Start", "Postman-Token",
		"X-Amzn-Trace-Id", "X-Amz-Cf-Id", "Cf-Ray", "X-Client-Trace-Id", "X-Envoy-Attempt-Count",
		"X-Envoy-Expected-Rq-Timeout-Ms", "X-Envoy-Decorator-Operation":
		return unkeyed
	case "Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Forwarded-Port",
		"X-Forwarded-Prefix", "X-Forwarded-Scheme", "X-Forwarded-Protocol", "X-Forwarded-Ssl", "X-Forwarded-Server",
		"X-Forwarded-Uri", "X-Forwarded-Path":
		return forwarding
	case "X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url":
		return overriding
	}
	return classOfUnlisted(name)
}

func classOfUnlisted(name string) class {
	switch {
	case strings.HasPrefix(name, "Sec-Fetch-") || strings.HasPrefix(name, "Sec-Ch-"):
		return unkeyed
	case IsHopByHop(name):
		return hopByHop
	case namesCredential(name):
		return credential
	case strings.HasPrefix(name, "Sec-"):
		return unkeyed
	case strings.IndexByte(name, '_') >= 0:
		// CGI-style servers read X_Forwarded_Host as X-Forwarded-Host.
		switch c := classOf(textproto.CanonicalMIMEHeaderKey(strings.ReplaceAll(name, "_", "-"))); c {
		case forwarding:
			return hopByHop
		case overriding:
			return c
		}
	}
	return ordinary
}

// IsCredential reports whether a header of this name, in any letter case, says who the caller is.
func IsCredential(name string) bool {
	return classOf(textproto.CanonicalMIMEHeaderKey(name)) == credential
}

// IsHopByHop reports whether a header of this canonical name is about one connection (RFC 9110, section 7.6.1).
func IsHopByHop(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
		"Proxy-Authorization", "Proxy-Authenticate", "Proxy-Authentication-Info", "Http2-Settings":
		return true
	}
	return false
}

func namesCredential(name string) bool {
	letters := make([]byte, 0, 64)
	for i := range len(name) {
		if c := name[i] | 0x20; 'a' <= c && c <= 'z' {
			letters = append(letters, c)
		}
	}
	text := string(letters)
	has := func(words ...string) bool { return containsAny(text, words...) }
	switch {
	case has("authoriz", "authoris", "session", "secret", "password", "credential", "signature", "jwt", "bearer"):
		return true
	case has("auth") && !has("author"):
		return true
	case has("token"): // some tokens guard a form or mark a place in a list
		return !has("csrf", "xsrf", "requestverification", "antiforgery", "pagetoken", "paginationtoken",
			"continuationtoken", "cursortoken", "nexttoken")
	}
	return has("key") && has("api", "access", "subscription", "app", "client", "functions", "private", "license")
}

// members splits a header's value at the commas that are not in quotes, and skips empty members.
func members(value string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for value != "" {
			var member string
			member, value = CutUnquoted(value, ',')
			if member = textproto.TrimString(member); member != "" && !yield(member) {
				return
			}
		}
	}
}

// CutUnquoted cuts a header's value around the first separator that is not in a quoted string.
func CutUnquoted(value string, separator byte) (before, after string) {
	quoted := false
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\' && quoted:
			i++
		case c == '"':
			quoted = !quoted
		case c == separator && !quoted:
			return value[:i], value[i+1:]
		}
	}
	return value, ""
}

// Lists reports whether a comma-separated value has the token among its members, in any letter case.
func Lists(value, token string) bool {
	for member := range members(value) {
		if strings.EqualFold(member, token) {
			return true
		}
	}
	return false
}

// unquote returns the text of a quoted string (RFC 9110, section 5.6.4), and anything else as it is.
func unquote(s string) string {
	if len(s) < 2 || s[0] != '"' || s[len(s)-1] != '"' {
		return s
	}
	s = s[1 : len(s)-1]
	if strings.IndexByte(s, '\\') < 0 {
		return s
	}
	text := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		text = append(text, s[i])
	}
	return string(text)
}
