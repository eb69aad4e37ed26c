package origin

import (
	"context"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"go.uber.org/zap"

	"forecache/policy"
)

// serve starts a real server, with TLS and HTTP/2 or with neither, and a pool for it.
func serve(t testing.TB, secure bool, host string, handler http.HandlerFunc) *Pool {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = zap.NewStdLog(zap.NewNop())
	roots := x509.NewCertPool()
	if server.EnableHTTP2 = secure; secure {
		server.StartTLS()
		roots.AddCert(server.Certificate())
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	origin := originAt(t, server.URL)
	origin.Host = host
	pool := New(origin, Options{})
	for _, transport := range []*http.Transport{pool.transports.usual, pool.transports.once, pool.transports.upgrade} {
		transport.TLSClientConfig.RootCAs = roots
	}
	t.Cleanup(pool.Close)
	return pool
}

func TestTheRequestArrivesAsItWasGiven(t *testing.T) {
	for proto, secure := range map[string]bool{"HTTP/1.1": false, "HTTP/2.0": true} {
		pool := serve(t, secure, "example.com", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(http.StatusFound)
			_, _ = io.WriteString(w, r.Proto+" "+r.Host+" "+r.RequestURI)
			_ = r.Header.Write(w)
		})
		for _, target := range []string{
			"/", "/a%2Fb", "/a%2fb%41", "/a/../b/./", "//a//b%2F", "/a?", "/a?b=1;c=%zz&&d",
			`/é|{"}?é="`, "/a;b=c:d@e",
		} {
			got := call(t.Context(), pool, http.MethodGet, target, nil)
			if want := proto + " example.com " + target; got.body != want || got.status != http.StatusFound {
				t.Errorf("got %+v, want %q", got, want)
			}
		}
	}
}

func TestACertificateForAnotherNameIsRefused(t *testing.T) {
	pool := serve(t, true, "other.test", echo)
	err := call(t.Context(), pool, http.MethodPost, "/", strings.NewReader("x")).err
	if err == nil || Cause(err) != policy.OriginUnreachable || MayHaveArrived(err) ||
		!strings.Contains(err.Error(), "certificate") {
		t.Errorf("got %v", err)
	}
}

func TestWebSocketReachesAnOriginThatPrefersHTTP2(t *testing.T) {
	pool := serve(t, true, "", func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 {
			return
		}
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			kind, message, _ := socket.Read(t.Context())
			_ = socket.Write(t.Context(), kind, message)
			_ = socket.CloseNow()
		}
	})
	call(t.Context(), pool, http.MethodGet, "/", nil) // leaves an HTTP/2 connection to be tempted by
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: pool}}
	socket, _, err := websocket.Dial(t.Context(), "ws://any/", options) //nolint:bodyclose // the socket owns it
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.CloseNow() }()
	if err := socket.Write(t.Context(), websocket.MessageText, []byte("ping")); err != nil {
		t.Fatal(err)
	}
	if _, message, err := socket.Read(t.Context()); string(message) != "ping" {
		t.Errorf("got %q, %v", message, err)
	}
}

func TestAReadOutlivesTheCancellingOfAnother(t *testing.T) {
	pool := serve(t, true, "", status(http.StatusNoContent))
	transport := pool.transports.usual
	dial, failed := transport.DialContext, false
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if !failed {
			failed = true
			return nil, context.Canceled
		}
		return dial(ctx, network, address)
	}
	if got := call(t.Context(), pool, http.MethodGet, "/", nil); got.status != http.StatusNoContent || !failed {
		t.Errorf("got %+v", got)
	}
}

func TestAWriteOverTLSIsNotSentAgain(t *testing.T) {
	for name, req := range map[string]*http.Request{
		"a key":         {Method: http.MethodDelete, Header: http.Header{"Idempotency-Key": {"k"}}},
		"an empty body": {Method: http.MethodGet, Header: http.Header{"X-Idempotency-Key": {"k"}}, Body: Held(nil)},
	} {
		var arrivals atomic.Int32
		pool := serve(t, true, "", func(_ http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Idempotency-Key")+r.Header.Get("X-Idempotency-Key") == "k" && r.ContentLength == 0 {
				arrivals.Add(1)
				panic(http.ErrAbortHandler)
			}
		})
		pool.transports.once.Protocols.SetHTTP2(false)
		call(t.Context(), pool, http.MethodDelete, "/", nil) // only a kept connection is tried again
		req.URL = URL("/")
		_, err := pool.Send(t.Context(), req, nil) //nolint:bodyclose // there is none
		if err == nil || !MayHaveArrived(err) || arrivals.Load() != 1 {
			t.Errorf("with %s, it arrived %d times: %v", name, arrivals.Load(), err)
		}
	}
}

type hintList []int

func (h *hintList) Inform(status int, _ http.Header) { *h = append(*h, status) }

func TestInterimAnswersReachTheCaller(t *testing.T) {
	for _, secure := range []bool{false, true} {
		pool := serve(t, secure, "", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusEarlyHints) })
		var hints hintList
		resp, err := pool.Send(t.Context(), &http.Request{URL: URL("/")}, &hints)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != http.StatusOK || len(hints) != 1 || hints[0] != http.StatusEarlyHints {
			t.Errorf("got %d after %v", resp.StatusCode, hints)
		}
	}
}

// BenchmarkRoundTrip shows what the pool adds to a bare transport. Both figures include the server.
func BenchmarkRoundTrip(b *testing.B) {
	pool := serve(b, false, "", status(http.StatusNoContent))
	req := &http.Request{URL: pool.origin.URLs[0], Header: http.Header{"User-Agent": nil}}
	for name, transport := range map[string]http.RoundTripper{"pool": pool, "bare": pool.transports.usual} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				resp, err := transport.RoundTrip(req)
				if err != nil {
					b.Fatal(err)
				}
				resp.Body.Close()
			}
		})
	}
}
