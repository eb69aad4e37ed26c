package lane

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"forecache/store/blob"
)

// errWouldBlock is what a socket's Read returns during poll, where it may not wait. It calls itself temporary, so
// crypto/tls passes it up and stays usable.
var errWouldBlock net.Error = wouldBlock{}

type wouldBlock struct{}

func (wouldBlock) Error() string   { return "nothing to read yet" }
func (wouldBlock) Timeout() bool   { return false }
func (wouldBlock) Temporary() bool { return true }

// A socket is an accepted connection, below any TLS. It drops a client that does not take what is written to it.
type socket struct {
	net.Conn
	server        *Server
	direct        direct
	reads, writes deadline
	coalescer     *coalescer // for HTTP/2

	life    context.Context // ends when the socket is closed, or the client is seen to have left
	endLife context.CancelFunc

	behind   atomic.Bool // a write is waiting for the client
	writing  sync.Mutex
	batch    *bufio.Writer // if it is set, it gathers the writes
	patience time.Duration // how much longer writes may wait for the client
}

func newSocket(server *Server, accepted net.Conn) *socket {
	s := &socket{Conn: accepted, server: server, patience: server.limits.StallTimeout}
	s.reads.apply, s.writes.apply = accepted.SetReadDeadline, accepted.SetWriteDeadline
	s.life, s.endLife = context.WithCancel(context.Background())
	s.direct.open(accepted)
	return s
}

func (s *socket) Read(p []byte) (int, error) {
	if s.direct.polling() {
		return s.direct.read(p)
	}
	return s.Conn.Read(p)
}

func (s *socket) Write(p []byte) (int, error) {
	if s.coalescer != nil {
		return s.coalescer.Write(p)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.batch != nil {
		return s.batch.Write(p)
	}
	return s.writeBoth(p, nil)
}

// writeBoth writes front and then back: with one system call and no timer, unless the client is behind. The caller
// is the only one to write.
func (s *socket) writeBoth(front, back []byte) (int, error) {
	written := s.direct.write(front, back)
	s.earn(written, 0)
	for _, rest := range [...][]byte{front[min(written, len(front)):], back[max(written-len(front), 0):]} {
		if len(rest) == 0 {
			continue
		}
		n, err := s.writeSlowly(func(done int) (int, error) { return s.Conn.Write(rest[done:]) })
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// writeFile is writeBoth for a body in a file, which the kernel sends without copying it.
func (s *socket) writeFile(front []byte, body blob.Blob) error {
	written := s.direct.writeFile(front, body)
	s.earn(written, 0)
	if written == len(front)+body.Len() {
		return nil
	}
	if written < len(front) {
		if _, err := s.writeBoth(front[written:], nil); err != nil {
			return err
		}
	}
	offset := max(written-len(front), 0)
	_, err := s.writeSlowly(func(done int) (int, error) { return s.direct.awaitFile(body, offset+done) })
	return err
}

// writeSlowly calls write, with the count of bytes done, while the client's patience lasts. It waits in short turns
// because the kernel wakes a writer only once much of its buffer is free, which would hide the progress of a slow but
// honest client.
func (s *socket) writeSlowly(write func(done int) (int, error)) (written int, err error) {
	const turns = 8
	s.behind.Store(true)
	defer s.behind.Store(false)
	defer s.writes.setOwn(time.Time{})
	for {
		start := time.Now()
		s.writes.setOwn(start.Add(s.server.limits.StallTimeout / turns))
		n, err := write(written)
		written += n
		s.earn(n, time.Since(start))
		if !s.writes.isOwn(err) {
			return written, err
		}
		if s.patience <= 0 {
			s.abandon()
			return written, err
		}
	}
}

func (s *socket) earn(written int, waited time.Duration) {
	s.patience = min(s.patience-waited+time.Duration(written)*timePerByte, s.server.limits.StallTimeout)
}

// abandon makes Close discard what the kernel still holds for the client, instead of offering it for minutes more.
func (s *socket) abandon() {
	if tcp, ok := s.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // at worst the kernel keeps trying
	}
}

func (s *socket) SetReadDeadline(t time.Time) error  { return s.reads.setUsers(t) }
func (s *socket) SetWriteDeadline(t time.Time) error { return s.writes.setUsers(t) }

func (s *socket) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}

func (s *socket) CloseWrite() error { return closeWrite(s.Conn) }

func (s *socket) Close() error {
	defer s.server.sockets.remove(s)
	s.endLife()
	return s.Conn.Close()
}

// survivePanic, when deferred, makes a panic end no more than this connection.
func (s *socket) survivePanic(err *error) {
	problem := recover()
	if problem == nil {
		return
	}
	if problem != http.ErrAbortHandler { //nolint:errorlint // as net/http compares it
		s.server.log.Error("panic in the lane", zap.Any("panic", problem), zap.Stack("stack"))
	}
	_ = s.Close() // at once, since it is in no state to be used
	*err = io.EOF
}

func closeWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
