package origin

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"forecache/policy"
)

var (
	errHeadTooLarge = errors.New("the answer's head is too large")
	errUnasked      = errors.New("the server switched protocols unasked")
)

// inline sends the commonest requests, those over plain HTTP with a small body or none, on the caller's own goroutine.
// http.Transport passes each request among three, which it needs only in order to send a body while it listens for an
// early answer. net/http still writes the request and parses the answer.
type inline struct {
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
	timeout time.Duration

	mu     sync.Mutex
	idle   map[string][]*line // by host, the most recently used last
	closed bool
}

func (*inline) takes(req *http.Request, s *server) bool {
	_, small := smallBody(req)
	return canCheckIdle && s.scheme == "http" && (small || !hasBody(req)) && !isUpgrade(req) && !req.Close
}

func (t *inline) roundTrip(req *http.Request, a *attempt) (*http.Response, error) {
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	if body, small := smallBody(req); small {
		req.Body = io.NopCloser(body) // as any other type, net/http would send it apart from the head
	}
	if l := t.take(req.URL.Host); l != nil {
		// The server may close a kept connection just as the request sets out. Only that is worth another try.
		resp, err := l.exchange(req, a)
		if err == nil || !repeatable(req) || l.head.N < maxAnswerHead || req.Context().Err() != nil ||
			Cause(err) == policy.OriginTimeout {
			return resp, err
		}
	}
	a.seeksConnection()
	conn, err := t.dial(req.Context(), "tcp", net.JoinHostPort(req.URL.Hostname(), cmp.Or(req.URL.Port(), "80")))
	if err != nil {
		return nil, err
	}
	return t.newLine(req.URL.Host, conn).exchange(req, a)
}

// take returns a kept connection on which the server has said nothing since its last answer, or nil. Bytes that
// nobody asked for must never be taken for the next request's answer.
func (t *inline) take(host string) *line {
	for {
		l := t.pop(host)
		if l == nil || l.silent() {
			return l
		}
		l.close()
	}
}

func (t *inline) pop(host string) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := t.idle[host]
	if len(lines) == 0 {
		return nil
	}
	last := len(lines) - 1
	l := lines[last]
	t.idle[host] = slices.Delete(lines, last, last+1)
	l.expiry.Stop()
	return l
}

func (t *inline) keep(l *line) (kept bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || len(t.idle[l.host]) == maxIdleConns {
		return false
	}
	t.idle[l.host] = append(t.idle[l.host], l)
	if l.expiry == nil {
		l.expiry = time.AfterFunc(idleTimeout, func() { t.expire(l) })
	} else {
		l.expiry.Reset(idleTimeout)
	}
	return true
}

func (t *inline) expire(l *line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.Index(t.idle[l.host], l); i >= 0 {
		t.idle[l.host] = slices.Delete(t.idle[l.host], i, i+1)
		l.close()
	}
}

// closeIdle closes the kept connections, and the others as they come free.
func (t *inline) closeIdle() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, lines := range t.idle {
		for _, l := range lines {
			l.expiry.Stop()
			l.close()
		}
	}
	clear(t.idle)
	t.closed = true
}

// A line is one connection to a server.
type line struct {
	owner  *inline
	host   string
	conn   net.Conn
	head   io.LimitedReader // conn, limited while a head is read
	in     *bufio.Reader
	out    *bufio.Writer
	expiry *time.Timer
	silent func() bool
	close  func()
}

func (t *inline) newLine(host string, conn net.Conn) *line {
	l := &line{
		owner: t, host: host, conn: conn, head: io.LimitedReader{R: conn}, out: bufio.NewWriterSize(conn, 2*SmallBody),
		silent: silenceCheck(conn), close: func() { _ = conn.Close() },
	}
	l.in = bufio.NewReader(&l.head)
	return l
}

func (l *line) exchange(req *http.Request, a *attempt) (*http.Response, error) {
	ctx := req.Context()
	a.hasConnection()
	body := &lineBody{line: l, ctx: ctx, unwatch: context.AfterFunc(ctx, l.close)}
	resp, err := l.ask(req, a)
	if err != nil {
		body.end(false)
		return nil, body.explain(err)
	}
	if body.reusable = !resp.Close; resp.Body == http.NoBody {
		body.end(body.reusable)
	} else {
		body.Reader, resp.Body = resp.Body, body
	}
	return resp, nil
}

// ask sends the request and reads as far as the final answer's body.
func (l *line) ask(req *http.Request, a *attempt) (*http.Response, error) {
	l.head.N = maxAnswerHead
	_ = l.conn.SetDeadline(time.Now().Add(l.owner.timeout)) // on a closed connection, the write fails too
	if err := cmp.Or(req.Write(l.out), l.out.Flush()); err != nil {
		return nil, err
	}
	for {
		resp, err := http.ReadResponse(l.in, req)
		switch {
		case err != nil && l.head.N == 0:
			return nil, errHeadTooLarge
		case err != nil:
			return nil, err
		case resp.StatusCode == http.StatusSwitchingProtocols:
			return nil, errUnasked
		case resp.StatusCode/100 != 1:
			l.head.N = math.MaxInt64
			_ = l.conn.SetDeadline(time.Time{})
			return resp, nil
		}
		a.inform(resp.StatusCode, resp.Header)
	}
}

// lineBody frees its connection at the body's end. Closed sooner, it closes the connection, which ends a blocked Read.
type lineBody struct {
	io.Reader
	line     *line
	ctx      context.Context
	unwatch  func() bool
	reusable bool
	ended    atomic.Bool
	err      error // what Read returns from now on
}

func (b *lineBody) Read(p []byte) (n int, err error) {
	if b.err == nil && b.ended.Load() {
		b.err = http.ErrBodyReadAfterClose
	}
	if b.err != nil {
		return 0, b.err
	}
	switch n, err = b.Reader.Read(p); {
	case errors.Is(err, io.EOF):
		b.end(b.reusable)
	case err != nil:
		b.end(false)
		err = b.explain(err)
	}
	b.err = err
	return n, err
}

func (b *lineBody) Close() error {
	b.end(false)
	return nil
}

func (b *lineBody) end(reuse bool) {
	if b.ended.Swap(true) {
		return
	}
	if l := b.line; !b.unwatch() || !reuse || l.in.Buffered() > 0 || !l.owner.keep(l) {
		l.close()
	}
}

// explain blames the context for an error that its end has caused.
func (b *lineBody) explain(err error) error { return cmp.Or(context.Cause(b.ctx), err) }
