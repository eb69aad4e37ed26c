package drive

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"
)

func run(t *testing.T, handler http.HandlerFunc, options Options, count int, rate float64) (Result, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	options.Servers = []netip.AddrPort{netip.MustParseAddrPort(server.Listener.Addr().String())}
	d, err := Open(options)
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	wire := "GET / HTTP/1.1\r\nHost: h\r\n"
	if options.Reconnect {
		wire += "Connection: close\r\n"
	}
	return d.Run(func(r *Request) bool {
		*r = Request{Wire: []byte(wire + "\r\n"), Status: 200, Size: 5, Prefix: []byte("hel"), Field: "Date"}
		count--
		return count >= 0
	}, time.Minute, rate)
}

func hello(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }

func TestEveryRequestIsCounted(t *testing.T) {
	for _, reconnect := range []bool{false, true} {
		result, err := run(t, hello, Options{Connections: 4, Reconnect: reconnect}, 101, 2000)
		if err != nil || len(result.Latencies) != 101 || result.Elapsed < 50*time.Millisecond {
			t.Errorf("%d answers in %s: %v", len(result.Latencies), result.Elapsed, err)
		}
	}
}

func TestWrongAnswersAreErrors(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"status":     http.NotFound,
		"length":     func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hell") },
		"start with": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "other") },
		"lacks":      func(w http.ResponseWriter, _ *http.Request) { w.Header()["Date"] = nil },
		"closed": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "5")
			_, _ = io.WriteString(w, "hel")
		},
	} {
		_, err := run(t, handler, Options{Connections: 1}, 1, 0)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func TestAnswerMayArriveByteByByte(t *testing.T) {
	const answer = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"
	e := exchange{Request: Request{Status: 200, Size: AnySize, Prefix: []byte("hel")}}
	for i := range len(answer) {
		if done, err := e.feed([]byte{answer[i]}); err != nil || done != (i == len(answer)-1) {
			t.Fatalf("at byte %d: %v, %v", i, done, err)
		}
	}
}
