package store

import (
	"maps"
	"net/http"
	"slices"

	"forecache/policy"
)

// Head is an answer's header, rendered once as the lines that go on the wire. One string holds four sections, so
// that each use of it is a slice:
//
//	withheld | about the body | the rest | added
//	|------- the origin's header --------|
//	         |------------- a 200 -------------|
//	                          |----- a 304 ----|
type Head struct {
	lines              string
	about, rest, added uint32 // where the sections start

	ETag    string // apart from the lines, since it differs with the coding
	OwnETag bool   // the proxy made the tag up
}

// NewHead renders the origin's header. Clients do not get the fields that withhold picks, and do get those in added.
func NewHead(origin http.Header, withhold func(name string) bool, added http.Header) Head {
	lines, names := make([]byte, 0, 512), sortedNames(origin)
	render := func(header http.Header, names []string, pick func(name string) bool) uint32 {
		for _, name := range names {
			if name != "Etag" && pick(name) {
				for _, value := range header[name] {
					lines = policy.AppendLine(lines, name, value)
				}
			}
		}
		return uint32(len(lines))
	}
	h := Head{ETag: origin.Get("Etag")}
	h.about = render(origin, names, withhold)
	h.rest = render(origin, names, func(name string) bool { return !withhold(name) && DescribesBody(name) })
	h.added = render(origin, names, func(name string) bool { return !withhold(name) && !DescribesBody(name) })
	render(added, sortedNames(added), func(string) bool { return true })
	h.lines = string(lines)
	return h
}

func sortedNames(header http.Header) []string {
	names := slices.AppendSeq(make([]string, 0, len(header)), maps.Keys(header))
	slices.Sort(names)
	return names
}

// DescribesBody reports whether a field has no place in a 304 (RFC 9110, section 15.4.5).
func DescribesBody(name string) bool {
	switch name {
	case "Content-Type", "Content-Length", "Content-Encoding", "Content-Language", "Content-Md5", "Content-Range",
		"Content-Digest":
		return true
	}
	return false
}

// Full returns the lines that a client gets with the body.
func (h *Head) Full() string { return h.lines[h.about:] }

// NotModified returns the lines that a client gets with a 304.
func (h *Head) NotModified() string { return h.lines[h.rest:] }

// Withheld returns the origin's lines that clients do not get as they are.
func (h *Head) Withheld() string { return h.lines[:h.about] }

// Get returns the first value that the origin gave a field.
func (h *Head) Get(name string) string {
	for n, value := range policy.Lines(h.lines[:h.added]) {
		if n == name {
			return value
		}
	}
	return ""
}

// Origin returns a copy of the header that NewHead was given.
func (h *Head) Origin() http.Header {
	header := http.Header{}
	for name, value := range policy.Lines(h.lines[:h.added]) {
		header[name] = append(header[name], value)
	}
	if h.ETag != "" && !h.OwnETag {
		header["Etag"] = []string{h.ETag}
	}
	return header
}
