package lane

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"forecache/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const date = "Sat, 01 Jan 2000 00:00:00 GMT"

// A site gives the same answers through its handler and its Responder: a description of the request as it was seen.
// The Responder declines targets with "miss" in them, and a Pad header lengthens the answer.
type site struct {
	mu   sync.Mutex
	hits int
}

func describe(r *policy.Request) (status int, body string) {
	header := slices.Clone(r.Header)
	slices.SortStableFunc(header, func(a, b policy.Field) int { return strings.Compare(a.Name, b.Name) })
	pad, _ := strconv.Atoi(header.Get("Pad"))
	body = fmt.Sprintf("%q %q %q %q %v %v %q", r.Method, r.Target, r.Host, header, r.Peer, r.TLS, r.Body)
	statuses := []int{http.StatusOK, http.StatusOK, http.StatusNotFound, 299}
	return statuses[len(r.Target)%len(statuses)], body + strings.Repeat("0123456789", min(max(pad, 0), 1<<20))
}

func (s *site) respond(r *policy.Request, a *Answer) bool {
	a.Fields = append(a.Fields, "Date: "+date+"\r\n"...) // a Responder may write before it declines
	if strings.Contains(r.Target, "miss") {
		return false
	}
	s.mu.Lock()
	s.hits++
	s.mu.Unlock()
	status, body := describe(r)
	a.Status, a.Head = status, fmt.Sprintf("Content-Length: %d\r\nContent-Type: text/plain\r\n", len(body))
	a.Fields = fmt.Appendf(a.Fields, "Seen: %d\r\n", crc32.ChecksumIEEE([]byte(body)))
	if r.Method != http.MethodHead {
		a.Body = []byte(body)
	}
	return true
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") == "echo" {
		echo(w)
		return
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	seen := policy.Request{Method: r.Method, Target: r.RequestURI, Host: r.Host, Peer: peer.Addr(), TLS: r.TLS != nil}
	for name, values := range r.Header {
		for _, value := range values {
			seen.Header = append(seen.Header, policy.Field{Name: name, Value: value})
		}
	}
	if !strings.Contains(r.RequestURI, "unread") {
		seen.Body, _ = io.ReadAll(r.Body)
	}
	status, body := describe(&seen)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("Date", date)
	w.Header().Set("Seen", fmt.Sprint(crc32.ChecksumIEEE([]byte(body))))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

// echo takes the connection over and sends back what it reads, once the client has sent all.
func echo(w http.ResponseWriter) {
	c, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	defer c.Close()
	_, _ = io.WriteString(c, "HTTP/1.1 101 Switching Protocols\r\n\r\n")
	all, _ := io.ReadAll(buffered)
	_, _ = c.Write(all)
}

func (s *site) options() Options { return Options{Handler: s, Responder: s.respond} }

func (s *site) wantHits(t *testing.T, want int) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hits != want {
		t.Errorf("the lane answered %d requests, want %d", s.hits, want)
	}
}

// queue is a listener for connections that a test makes itself.
func queue() *backend { return &backend{conns: make(chan net.Conn), closed: make(chan struct{})} }

// start runs a Server until stop is called.
func start(t testing.TB, options Options, listener net.Listener) (s *Server, stop func()) {
	s = NewServer(options)
	served := make(chan error)
	go func() { served <- s.Serve(listener) }()
	return s, func() {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = s.Shutdown(now)
		if err := <-served; !errors.Is(err, http.ErrServerClosed) {
			t.Errorf("Serve returned %v", err)
		}
	}
}

// A place is a running Server and a way to reach it.
type place struct {
	*Server
	t       testing.TB
	address string
	connect func() net.Conn
}

func inMemory(t testing.TB, options Options) place {
	listener := queue()
	s, stop := start(t, options, listener)
	t.Cleanup(stop)
	return place{Server: s, t: t, connect: func() net.Conn {
		near, far := net.Pipe()
		listener.take(far)
		return near
	}}
}

func overTCP(t testing.TB, options Options) place {
	listener, err := Listen(t.Context(), "127.0.0.1:0")
	must(t, err)
	s, stop := start(t, options, listener)
	t.Cleanup(stop)
	return place{Server: s, t: t, address: listener.Addr().String(), connect: func() net.Conn {
		c, err := net.Dial("tcp", listener.Addr().String())
		must(t, err)
		return c
	}}
}

func overTLS(t testing.TB, options Options) place {
	var trusting *tls.Config
	options.TLS, trusting = certificates()
	p := overTCP(t, options)
	connect := p.connect
	p.connect = func() net.Conn { return tls.Client(connect(), trusting) }
	return p
}

func certificates() (server, client *tls.Config) {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	client = lender.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	client.ServerName, client.NextProtos = "example.com", nil
	return &tls.Config{Certificates: lender.TLS.Certificates}, client
}

func everyTransport(t *testing.T, test func(*testing.T, func(testing.TB, Options) place)) {
	t.Run("tcp", func(t *testing.T) { test(t, overTCP) })
	t.Run("tls", func(t *testing.T) { test(t, overTLS) })
}

type client struct {
	net.Conn
	t       testing.TB
	answers *bufio.Reader
}

func (p place) dial() client {
	c := p.connect()
	p.t.Cleanup(func() { _ = c.Close() })
	return client{c, p.t, bufio.NewReader(c)}
}

func get(target string, fields ...string) string {
	lines := append([]string{"GET " + target + " HTTP/1.1", "Host: h"}, fields...)
	return strings.Join(lines, "\r\n") + "\r\n\r\n"
}

func (c client) send(text string) {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	must(c.t, err)
}

type reply struct {
	status  int
	closing bool
	body    string
}

func (c client) receive() reply {
	c.t.Helper()
	response, err := http.ReadResponse(c.answers, nil)
	must(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(c.t, err)
	return reply{response.StatusCode, response.Close, string(body)}
}

func (c client) ask(request string) reply {
	c.t.Helper()
	c.send(request)
	return c.receive()
}

// rest returns what arrives until the server closes the connection.
func (c client) rest() string {
	c.t.Helper()
	rest, err := io.ReadAll(c.answers)
	must(c.t, err)
	return string(rest)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func raceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
