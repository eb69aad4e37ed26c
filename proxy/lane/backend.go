package lane

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// A backend is an http.Server together with the listener through which it is handed connections.
type backend struct {
	http   http.Server
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (s *Server) newBackend(handler http.Handler) *backend {
	return &backend{
		http: http.Server{
			Handler:           handler,
			MaxHeaderBytes:    s.limits.HeadBytes,
			ReadHeaderTimeout: s.limits.HeadTimeout,
			ErrorLog:          s.httpLog(),
		},
		conns:  make(chan net.Conn),
		closed: make(chan struct{}),
	}
}

// newHTTP2Backend takes a *tls.Conn, or an http2Conn. net/http takes the latter for unencrypted, so its requests get
// their TLS back from the connection's context.
func (s *Server) newHTTP2Backend(handler http.Handler) *backend {
	type stateKey struct{}
	handler = limitStalls(handler, s.limits.StallTimeout)
	b := s.newBackend(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS == nil {
			r.TLS, _ = r.Context().Value(stateKey{}).(*tls.ConnectionState)
		}
		handler.ServeHTTP(w, r)
	}))
	b.http.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		if inLane, ok := c.(*http2Conn); ok {
			c = inLane.Conn
		}
		var state tls.ConnectionState
		if secure, ok := c.(*tls.Conn); ok {
			state = secure.ConnectionState()
		}
		return context.WithValue(ctx, stateKey{}, &state)
	}
	b.http.IdleTimeout = s.limits.IdleTimeout
	b.http.HTTP2 = &http.HTTP2Config{MaxReadFrameSize: maxFrame, MaxDecoderHeaderTableSize: tableSize}
	b.http.Protocols = new(http.Protocols)
	b.http.Protocols.SetHTTP2(true)
	b.http.Protocols.SetUnencryptedHTTP2(true)
	return b
}

// serve runs until the backend is closed, which is the only error that its Accept has.
func (b *backend) serve() { _ = b.http.Serve(b) }

func (b *backend) take(c net.Conn) {
	select {
	case b.conns <- c:
	case <-b.closed:
		_ = c.Close()
	}
}

func (b *backend) Accept() (net.Conn, error) {
	select {
	case c := <-b.conns:
		return c, nil
	case <-b.closed:
		return nil, net.ErrClosed
	}
}

func (b *backend) Close() error {
	b.once.Do(func() { close(b.closed) })
	return nil
}

func (*backend) Addr() net.Addr { return &net.TCPAddr{} }
