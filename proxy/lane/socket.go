package lane

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"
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
	gatherer      io.Writer // if it is set, it takes the writes and passes them on in batches

	writing  sync.Mutex
	patience time.Duration // how much longer writes may wait for the client
}

func newSocket(server *Server, accepted net.Conn) *socket {
	s := &socket{Conn: accepted, server: server, patience: server.limits.StallTimeout}
	s.reads.apply, s.writes.apply = accepted.SetReadDeadline, accepted.SetWriteDeadline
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
	if s.gatherer != nil {
		return s.gatherer.Write(p)
	}
	return s.writeBoth(p, nil)
}

// writeBoth writes front and then back: with one system call and no timer, unless the client is behind.
func (s *socket) writeBoth(front, back []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	written := s.direct.write(front, back)
	s.earn(written, 0)
	if written < len(front) {
		n, err := s.writeSlowly(front[written:])
		if written += n; err != nil {
			return written, err
		}
	}
	if rest := back[written-len(front):]; len(rest) > 0 {
		n, err := s.writeSlowly(rest)
		return written + n, err
	}
	return written, nil
}

// writeSlowly waits for the client while its patience lasts. It waits in short turns because the kernel wakes a
// writer only once much of its buffer is free, which would hide the progress of a slow but honest client.
func (s *socket) writeSlowly(p []byte) (written int, err error) {
	const turns = 8
	defer s.writes.setOwn(time.Time{})
	for {
		start := time.Now()
		s.writes.setOwn(start.Add(s.server.limits.StallTimeout / turns))
		n, err := s.Conn.Write(p[written:])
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
	return s.Conn.Close()
}

func closeWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
