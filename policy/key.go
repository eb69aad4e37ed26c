package policy

import (
	"crypto/sha256"
	"encoding/base64"
	"net/textproto"
	"slices"
	"strings"
)

// A key is lines of text: the route's fingerprint and the URL, then one line for everything else that tells entries
// apart. No part can hold a line break, and the lines that are not headers have names that no header can have.

func (p *Plan) buildKey() {
	r, route := p.Request, p.Route
	path, query, hasQuery := strings.Cut(r.Target, "?")
	key := append(append(p.Key, route.fingerprint...), path...)
	if hasQuery {
		p.query = appendPairs(p.query, query, route.Key.Query)
		sortPairs(p.query)
		key = appendQuery(key, p.query)
	}
	if route.Origin.PreserveHost {
		key = appendField(key, "(host)", r.Host)
	}
	if route.Key.ClientIP {
		key = p.Client().AppendTo(appendField(key, "(client)", ""))
	}
	if p.IsPost() {
		key = appendHash(key, "(body)", sha256.Sum256(r.Body))
	}
	p.resource = len(key)
	p.selectHeaders()
	for _, f := range p.keyed {
		key = appendField(key, f.Name, f.Value)
	}

	p.openKey = len(key)
	switch p.Sharing {
	case PublicOnly:
		key = appendField(key, "(credentials)", "public")
	case AmongCallers:
		key = appendField(key, "(credentials)", "shared")
	case PerCaller:
		key = appendHash(key, "(credentials)", p.Caller())
	}
	p.Key = key
}

// selectHeaders applies key.headers, and collects the headers that go in the key.
func (p *Plan) selectHeaders() {
	filter := p.Route.Key.Headers
	if filter.Mode != KeepAll {
		p.dropHeaders(func(f Field, c class) bool {
			// "only" spares the headers that are in no key anyway, and "ignore" can name them.
			droppable := c == ordinary && !p.describesBody(f) ||
				filter.Mode == KeepOthers && (c == unkeyed || c == forwarding)
			return droppable && !filter.keepsHeader(f.Name)
		})
	}
	keysAll := p.Route.TTL > 0 || filter.Mode == KeepOnly
	for i, f := range p.Header {
		switch c := p.classes[i]; {
		case c == selecting, c == ordinary && (keysAll || p.describesBody(f)),
			c == unkeyed && filter.Mode == KeepOnly && filter.keepsHeader(f.Name):
			p.keyed = append(p.keyed, f)
		case c == credential && filter.Mode == KeepOnly && filter.keepsHeader(f.Name):
			p.keyed = append(p.keyed, Field{f.Name, hashText(f.Value)})
		case c == forwarding:
			p.keyed = append(p.keyed, Field{f.Name, withoutAddresses(f)})
		}
	}
	p.keyed.sortByName()
}

// AdviceToUnkey names the setting that would take one of KeyedHeaders out of the route's keys.
func (r *Route) AdviceToUnkey(header string) string {
	const condition = "If the answer does not depend on it, "
	switch only := r.Key.Headers.Mode == KeepOnly; {
	case header == "Range", r.PostReads != NoPostReads && isBodyHeader(header):
		return "No setting changes this."
	case only && classOf(header) == forwarding:
		return condition + "replace key.headers.only with a key.headers.ignore that names " + header + "."
	case only:
		return condition + "take " + header + " out of key.headers.only."
	}
	return condition + "add " + header + " to key.headers.ignore."
}

func (p *Plan) describesBody(f Field) bool { return p.IsPost() && isBodyHeader(f.Name) }

func isBodyHeader(name string) bool { return name == "Content-Type" || name == "Content-Encoding" }

// Resource is the part of a read's key that comes from neither its headers nor its credentials.
func (p *Plan) Resource() []byte { return p.Key[:p.resource] }

// OpenKey is, for a PublicOnly read, the key of the same request without credentials. Otherwise it is nil.
func (p *Plan) OpenKey() []byte {
	if p.Sharing != PublicOnly {
		return nil
	}
	return p.Key[:p.openKey]
}

// KeyInWords returns a read's key for people: the URL, then a line for each other part. It leaves out the route's
// fingerprint, and the hash of a credential, from which a weak password could be guessed.
func (p *Plan) KeyInWords() []string {
	lines := strings.Split(string(p.Key[len(p.Route.fingerprint):]), "\n")
	for i := 1; i < len(lines); i++ {
		name, value, _ := strings.Cut(lines[i], ":")
		if name == "(credentials)" && p.Sharing == PerCaller || p.credentials.Has(name) {
			value = "(a hash)"
		}
		lines[i] = name + ": " + value
	}
	return lines
}

// AppendAdmissionKey appends the key under which it is noted that the origin accepts the caller on this route.
func (p *Plan) AppendAdmissionKey(b []byte) []byte {
	return appendHash(append(b, p.Route.fingerprint...), "(admitted)", p.Caller())
}

// Vary lists, sorted, the request headers that an answer depends on beyond those in its key.
type Vary []string

// everyHeader in a Vary stands for all the headers that a route with a ttl would put in the key.
const everyHeader = "*"

// AppendVariant appends to a key the lines that select this request's variant.
func (p *Plan) AppendVariant(key []byte, vary Vary) []byte {
	for _, name := range vary {
		switch {
		case name == everyHeader:
			key = p.appendOrdinary(appendField(key, "(vary)", name))
		case name == "X-Forwarded-For":
			key = appendField(key, "(vary)"+name, p.ForwardedFor())
		case !p.Header.Has(name):
			key = appendField(key, "(absent)", name)
		case classOf(name) == credential:
			key = appendField(key, "(vary)"+name, hashText(p.Header.Get(name)))
		default:
			key = appendNormalized(appendField(appendField(key, "(vary)", name), "", ""), name, p.Header.Get(name))
		}
	}
	return key
}

func (p *Plan) appendOrdinary(key []byte) []byte {
	var fields Fields
	for i, f := range p.Header {
		if p.classes[i] == ordinary {
			fields = append(fields, f)
		}
	}
	fields.sortByName()
	for _, f := range fields {
		key = appendField(key, f.Name, f.Value)
	}
	return key
}

// appendNormalized writes a value so that spellings which mean the same are the same (RFC 9111, section 4.1).
func appendNormalized(b []byte, name, value string) []byte {
	list := slices.AppendSeq(make([]string, 0, 8), members(value))
	if name == "Accept-Language" {
		for i, language := range list {
			list[i] = strings.ToLower(strings.ReplaceAll(language, " ", ""))
		}
		slices.Sort(list)
	}
	for _, member := range list {
		b = append(append(b, member...), ',')
	}
	return b
}

// varyOf reads an answer's Vary. It leaves out Accept-Encoding, since the proxy does the compressing, and the
// headers that are in the key on this route whenever they are sent.
func (p *Plan) varyOf(value string) Vary {
	var vary Vary
	for name := range members(value) {
		name = strings.Clone(textproto.CanonicalMIMEHeaderKey(name))
		if name != "Accept-Encoding" && (p.Route.TTL == 0 || classOf(name) != ordinary) {
			vary = append(vary, name)
		}
	}
	slices.Sort(vary)
	return slices.Compact(vary)
}

func appendField(b []byte, name, value string) []byte {
	return append(append(append(append(b, '\n'), name...), ':'), value...)
}

func appendHash(b []byte, name string, sum [sha256.Size]byte) []byte {
	return base64.RawURLEncoding.AppendEncode(appendField(b, name, ""), sum[:])
}

func hashText(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}
