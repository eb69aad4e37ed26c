package origin

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"forecache/policy"
)

const (
	maxIdleConns   = 1024 // for each server
	idleTimeout    = 50 * time.Second
	maxAnswerHead  = 1 << 20
	continueWait   = time.Second      // for a 100 Continue, before the body is sent anyway
	pingAfter      = 15 * time.Second // of silence on an HTTP/2 connection
	connectTimeout = 2 * time.Second  // where there is another server to try
)

// URL returns the URL of a request for the target, a path and query, that puts it on the wire byte for byte. The
// exception is a path that starts with two slashes, in which characters that no URL may hold are escaped.
func URL(target string) *url.URL {
	path, query, hasQuery := strings.Cut(target, "?")
	u := &url.URL{RawQuery: query, ForceQuery: hasQuery}
	if !strings.HasPrefix(path, "//") {
		u.Opaque = path
		return u
	}
	// net/http would take such an Opaque for a host.
	u.Path, u.RawPath = path, path
	if decoded, err := url.PathUnescape(path); err == nil {
		u.Path = decoded
	}
	return u
}

// transports hold the connections to an origin's servers.
type transports struct {
	inline  *inline         // over plain HTTP, with a small body at most
	usual   *http.Transport // HTTP/2 where TLS offers it
	once    *http.Transport // the same, for what cannot be sent again; see roundTrip
	upgrade *http.Transport // only HTTP/1.1 can switch protocols
}

func newTransports(origin *policy.Origin, opts Options) transports {
	t := transports{usual: newTransport(origin, opts), once: newTransport(origin, opts), upgrade: newTransport(origin, opts)}
	t.usual.Protocols.SetHTTP2(true)
	t.once.Protocols.SetHTTP2(true)
	t.inline = &inline{dial: t.usual.DialContext, timeout: origin.Timeout, idle: map[string][]*line{}}
	return t
}

func newTransport(origin *policy.Origin, opts Options) *http.Transport {
	connect := origin.Timeout
	if len(origin.URLs) > 1 {
		connect = min(connect, connectTimeout)
	}
	dial := opts.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	t := &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, connect)
			defer cancel()
			return dial(ctx, network, address)
		},
		TLSClientConfig: &tls.Config{
			ServerName:         certificateName(origin),
			ClientSessionCache: tls.NewLRUClientSessionCache(len(origin.URLs)),
		},
		Protocols:              new(http.Protocols),
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: pingAfter},
		TLSHandshakeTimeout:    connect,
		ResponseHeaderTimeout:  origin.Timeout,
		ExpectContinueTimeout:  continueWait,
		IdleConnTimeout:        idleTimeout,
		MaxIdleConnsPerHost:    maxIdleConns,
		MaxResponseHeaderBytes: maxAnswerHead,
		DisableCompression:     true,
	}
	t.Protocols.SetHTTP1(true)
	return t
}

// certificateName is the name to ask for in TLS, or "" for that of the URL in use. Servers that are listed by their
// addresses have certificates for the host that they serve.
func certificateName(origin *policy.Origin) string {
	for _, u := range origin.URLs {
		if net.ParseIP(u.Hostname()) == nil {
			return ""
		}
	}
	return (&url.URL{Host: origin.Host}).Hostname()
}

// roundTrip allows for a race in net/http. A request that is cancelled just as its answer ends closes a connection that
// has already been given to the next, which fails with the first one's error. A read is then sent again. A write cannot
// be, so it shares no connection with the reads, whose clients may hang up.
func (t transports) roundTrip(req *http.Request, a *attempt, inline bool) (*http.Response, error) {
	switch {
	case inline:
		return t.inline.roundTrip(req, a)
	case isUpgrade(req):
		return t.upgrade.RoundTrip(a.traced(req))
	case !repeatable(req):
		req.Header = withoutReplay(req.Header)
		return t.once.RoundTrip(a.traced(req))
	}
	resp, err := t.usual.RoundTrip(a.traced(req))
	if errors.Is(err, context.Canceled) && req.Context().Err() == nil {
		return t.usual.RoundTrip(a.traced(req))
	}
	return resp, err
}

// withoutReplay spells an idempotency key in lower case. net/http would take it for leave to send the request again,
// and the answer to that, such as 404 to a DELETE, would hide that the first took effect.
func withoutReplay(header http.Header) http.Header {
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values := header[name]; values != nil {
			header = maps.Clone(header)
			delete(header, name)
			header[strings.ToLower(name)] = values
		}
	}
	return header
}

func isUpgrade(req *http.Request) bool { return req.Header["Upgrade"] != nil }

func (t transports) closeIdle() {
	t.inline.closeIdle()
	t.usual.CloseIdleConnections()
	t.once.CloseIdleConnections()
	t.upgrade.CloseIdleConnections()
}
