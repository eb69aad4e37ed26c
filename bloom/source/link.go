package source

import (
	"net/http"
	"slices"
	"strings"
)

// nextLink returns the target of the link with the relation type next (RFC 8288, section 3), or "".
func nextLink(header http.Header) string {
	rest := strings.Join(header.Values("Link"), ",")
	for {
		_, link, _ := strings.Cut(rest, "<")
		target, after, ok := strings.Cut(link, ">")
		if !ok {
			return ""
		}
		var params string
		if params, rest = cutUnquoted(after, ','); isNext(params) {
			return strings.TrimSpace(target)
		}
	}
}

func isNext(params string) bool {
	for params != "" {
		var param string
		param, params = cutUnquoted(params, ';')
		name, value, _ := strings.Cut(strings.ToLower(param), "=")
		if strings.TrimSpace(name) == "rel" { // only the first counts
			return slices.Contains(strings.Fields(strings.Trim(value, "\"' \t")), "next")
		}
	}
	return false
}

// cutUnquoted cuts s around the first separator that is outside a quoted string.
func cutUnquoted(s string, separator byte) (before, after string) {
	quoted := false
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '"':
			quoted = !quoted
		case s[i] == '\\' && quoted:
			i++
		case s[i] == separator && !quoted:
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}
