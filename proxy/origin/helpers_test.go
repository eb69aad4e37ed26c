package origin

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"forecache/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testTimeout = 30 * time.Second

func originAt(t testing.TB, urls ...string) *policy.Origin {
	t.Helper()
	o := &policy.Origin{Timeout: testTimeout, MaxConcurrency: 256}
	for _, text := range urls {
		u, err := url.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		o.URLs = append(o.URLs, u)
	}
	return o
}

// farm is a set of servers in memory, by host name, for tests on synctest's clock.
type farm struct {
	pool  *Pool
	conns chan net.Conn

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc // a host without one refuses connections
	calls    map[string]int              // by host, and health checks under "check"
}

func newFarm(t *testing.T, hosts ...string) *farm {
	f := &farm{conns: make(chan net.Conn), handlers: map[string]http.HandlerFunc{}, calls: map[string]int{}}
	urls := make([]string, len(hosts))
	for i, host := range hosts {
		urls[i] = "http://" + host
	}
	f.pool = New(originAt(t, urls...), Options{Dial: f.dial})
	server := &http.Server{Handler: f}
	go func() { _ = server.Serve(f) }()
	t.Cleanup(func() {
		f.pool.Close()
		_ = server.Close()
		time.Sleep(time.Hour) // lets handlers end
	})
	return f
}

func (f *farm) Accept() (net.Conn, error) {
	if c, ok := <-f.conns; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}
func (f *farm) Close() error   { close(f.conns); return nil }
func (f *farm) Addr() net.Addr { return &net.TCPAddr{} }

func (f *farm) dial(_ context.Context, _, address string) (net.Conn, error) {
	f.mu.Lock()
	up := f.handlers[strings.TrimSuffix(address, ":80")] != nil
	f.mu.Unlock()
	if !up {
		return nil, syscall.ECONNREFUSED
	}
	client, server := net.Pipe()
	f.conns <- server
	return client, nil
}

func (f *farm) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	handler := f.handlers[r.Host]
	if r.URL.Path == checkPath {
		f.calls["check"]++
	} else {
		f.calls[r.Host]++
	}
	f.mu.Unlock()
	handler(w, r)
}

func (f *farm) set(host string, handler http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.handlers[host] = handler
}

func (f *farm) count(host string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls[host]
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

func hang(_ http.ResponseWriter, _ *http.Request)  { time.Sleep(10 * time.Minute) }
func crash(_ http.ResponseWriter, _ *http.Request) { panic(http.ErrAbortHandler) }

type answer struct {
	status int
	body   string
	err    error
}

func call(ctx context.Context, p *Pool, method, target string, body io.Reader) answer {
	req := &http.Request{Method: method, URL: URL(target), Header: http.Header{}}
	if body != nil {
		req.Body, req.ContentLength = io.NopCloser(body), -1
	}
	resp, err := p.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return answer{err: err}
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, string(text), err}
}

func (f *farm) get(target string) answer {
	return call(context.Background(), f.pool, http.MethodGet, target, nil)
}

func (f *farm) post(body io.Reader) answer {
	return call(context.Background(), f.pool, http.MethodPost, "/", body)
}
