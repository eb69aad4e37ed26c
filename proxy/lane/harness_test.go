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
	"forecache/store/blob"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const date = "Sat, 01 Jan 2000 00:00:00 GMT"

// A site gives the same answers as a handler and as a Responder: a description of the request as it was seen. It does
// not answer targets with "miss" in them at once. A Pad header lengthens the answer, and a Shape header reshapes it.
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

func (s *site) AnswerAtOnce(r *policy.Request, a *Answer) bool {
	a.Fields = append(a.Fields, "Date: "+date+"\r\n"...) // a Responder may write before it declines
	status, body := describe(r)
	if strings.Contains(r.Target, "miss") || len(body) > a.Room {
		return false
	}
	s.mu.Lock()
	s.hits++
	s.mu.Unlock()
	a.Status, a.Head = status, fmt.Sprintf("Content-Length: %d\r\nContent-Type: text/plain\r\n", len(body))
	a.Fields = fmt.Appendf(a.Fields, "Seen: %d\r\n", crc32.ChecksumIEEE([]byte(body)))
	if r.Method != http.MethodHead {
		a.Body = blob.Of([]byte(body))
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
	write(w, &seen)
}

func (*site) Answer(_ context.Context, w *Writer, r *policy.Request) { write(w, r) }

func write(w http.ResponseWriter, r *policy.Request) {
	status, body := describe(r)
	shaped := func(word string) bool { return strings.Contains(r.Header.Get("Shape"), word) }
	header := w.Header()
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("Content-Type", "text/plain")
	header.Set("Seen", fmt.Sprint(crc32.ChecksumIEEE([]byte(body))))
	if !shaped("undated") {
		header.Set("Date", date)
	}
	if shaped("hinted") {
		w.WriteHeader(http.StatusEarlyHints)
	}
	if shaped("unsized") {
		header.Del("Content-Length")
	}
	if shaped("odd") {
		header["Bad Name"], header["Broken"] = []string{"x"}, []string{"a\r\nB: c", ""}
	}
	if shaped("missized") {
		header.Set("Content-Length", "many")
	}
	for _, bare := range []int{http.StatusNoContent, http.StatusNotModified} {
		if shaped(strconv.Itoa(bare)) {
			status = bare
		}
	}
	w.WriteHeader(status)
	for i, piece := range []string{"", body[:len(body)/2], body[len(body)/2:]} {
		if i == 2 && shaped("abort") {
			panic(http.ErrAbortHandler)
		}
		if i < 2 || !shaped("short") {
			_, _ = w.Write([]byte(piece))
		}
		w.(http.Flusher).Flush()
	}
	if shaped("trailer") {
		header.Set(http.TrailerPrefix+"Sum", "1")
	}
}

// A stub is a Responder made of functions.
type stub struct {
	atOnce func(*policy.Request, *Answer) bool // nil declines everything
	later  func(context.Context, *Writer, *policy.Request)
}

func (s stub) AnswerAtOnce(r *policy.Request, a *Answer) bool {
	return s.atOnce != nil && s.atOnce(r, a)
}

func (s stub) Answer(ctx context.Context, w *Writer, r *policy.Request) { s.later(ctx, w, r) }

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

func (s *site) options() Options { return Options{Handler: s, Responder: s} }

func (s *site) wantHits(t *testing.T, want int) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hits != want {
		t.Errorf("the lane answered %d requests at once, want %d", s.hits, want)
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
