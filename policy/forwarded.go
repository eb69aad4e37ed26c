package policy

import (
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

func (rs *Routes) trusts(addr netip.Addr) bool {
	for _, prefix := range rs.trusted {
		if prefix.Contains(addr.Unmap()) {
			return true
		}
	}
	return false
}

// ForwardedFor is the X-Forwarded-For that the origin is sent: the peer, after what a trusted peer has reported.
func (p *Plan) ForwardedFor() string {
	if !p.Request.Peer.IsValid() {
		return ""
	}
	peer := p.Request.Peer.Unmap().String()
	if earlier := p.Request.Header.Get("X-Forwarded-For"); p.trusted && earlier != "" {
		return earlier + ", " + peer
	}
	return peer
}

// Client is the caller's address: the nearest hop that is not a trusted proxy. Whatever stands further left in the
// chain, the client may have written itself.
func (p *Plan) Client() netip.Addr {
	client := p.Request.Peer.Unmap()
	if !p.trusted {
		return client
	}
	hops := slices.AppendSeq(make([]string, 0, 8), members(p.Request.Header.Get("X-Forwarded-For")))
	if len(hops) == 0 {
		for element := range members(p.Request.Header.Get("Forwarded")) {
			hops = append(hops, forwardedParam(element, "for"))
		}
	}
	for _, hop := range slices.Backward(hops) {
		addr, ok := parseHop(hop)
		if !ok {
			break
		}
		if client = addr; !p.routes.trusts(addr) {
			break
		}
	}
	return client
}

func parseHop(hop string) (netip.Addr, bool) {
	if withPort, err := netip.ParseAddrPort(hop); err == nil {
		return withPort.Addr().Unmap(), true
	}
	addr, err := netip.ParseAddr(strings.Trim(hop, "[]"))
	return addr.Unmap(), err == nil
}

// forwardedParam reads one parameter from an element of Forwarded (RFC 7239).
func forwardedParam(element, name string) string {
	for param := range strings.SplitSeq(element, ";") {
		if key, value, _ := strings.Cut(strings.TrimSpace(param), "="); strings.EqualFold(key, name) {
			return unquote(value)
		}
	}
	return ""
}

// withoutAddresses is the part of a forwarding header that belongs in the key.
func withoutAddresses(f Field) string {
	if f.Name != "Forwarded" {
		return f.Value
	}
	var kept strings.Builder
	for element := range members(f.Value) {
		for param := range strings.SplitSeq(element, ";") {
			name, _, _ := strings.Cut(strings.TrimSpace(param), "=")
			if !strings.EqualFold(name, "for") && !strings.EqualFold(name, "by") {
				kept.WriteString(param + ";")
			}
		}
		kept.WriteByte(',')
	}
	return kept.String()
}

// publicBase is the scheme and host by which the client knows the proxy.
func (p *Plan) publicBase() (scheme, host string) {
	reported := func(header, param string) string {
		for value := range members(p.Header.Get(header)) {
			return value
		}
		for element := range members(p.Header.Get("Forwarded")) {
			return forwardedParam(element, param)
		}
		return ""
	}
	scheme = "http"
	if strings.EqualFold(reported("X-Forwarded-Proto", "proto"), "https") {
		scheme = "https"
	}
	if host = reported("X-Forwarded-Host", "host"); host == "" || !httpguts.ValidHostHeader(host) {
		host = p.Request.Host
	}
	return scheme, host
}
