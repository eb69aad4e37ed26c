package source

import (
	"net/http"
	"slices"
	"strings"

	"forecache/policy"
)

// nextLink returns the target of the link with the relation type next (RFC 8288, section 3), or "".
func nextLink(header http.Header) string {
	value := strings.Join(header.Values("Link"), ",")
	for {
		link, rest, found := policy.CutLink(value)
		if !found {
			return ""
		}
		if isNext(link.Params) {
			return strings.TrimSpace(link.Target)
		}
		value = rest
	}
}

func isNext(params string) bool {
	for params != "" {
		var param string
		param, params = policy.CutUnquoted(params, ';')
		name, value, _ := strings.Cut(strings.ToLower(param), "=")
		if strings.TrimSpace(name) == "rel" { // only the first counts
			return slices.Contains(strings.Fields(strings.Trim(value, "\"' \t")), "next")
		}
	}
	return false
}
