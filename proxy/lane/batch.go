package lane

import (
	"bufio"
	"cmp"
	"io"
	"runtime"
)

// batchSize is the most that is gathered for one system call. Under TLS, each record would otherwise take a call of
// its own, which costs more than encrypting it.
const batchSize = 5 * recordSize

type unbatched struct{ socket *socket }

func (u unbatched) Write(p []byte) (int, error) { return u.socket.writeBoth(p, nil) }

func (s *Server) beginBatch(to io.Writer) *bufio.Writer {
	batch := s.batches.Get().(*bufio.Writer)
	batch.Reset(to)
	return batch
}

func (s *Server) endBatch(batch *bufio.Writer) error {
	defer s.batches.Put(batch)
	return batch.Flush()
}

// inOneBatch gathers what write writes to the socket, and anything that crypto/tls says of its own accord meanwhile.
func (s *socket) inOneBatch(write func() error) error {
	s.writing.Lock()
	s.batch = s.server.beginBatch(unbatched{s})
	s.writing.Unlock()
	err := write()

	s.writing.Lock()
	defer s.writing.Unlock()
	batch := s.batch
	s.batch = nil
	return cmp.Or(err, s.server.endBatch(batch))
}

// A coalescer gathers an HTTP/2 connection's writes until the goroutines that are ready to run have had their turn.
// net/http flushes after each answer's head and again after its body, however many other streams are about to follow.
type coalescer struct {
	socket *socket
	turn   turn
	batch  *bufio.Writer // if it is not nil, a flush is on its way
	err    error
}

func (s *socket) coalesce() { s.coalescer = &coalescer{socket: s, turn: newTurn()} }

func (c *coalescer) Write(p []byte) (int, error) {
	c.turn.take()
	defer c.turn.end()
	if c.err != nil {
		return 0, c.err
	}
	if c.batch == nil {
		c.batch = c.socket.server.beginBatch(unbatched{c.socket})
		go c.flushSoon()
	}
	n, err := c.batch.Write(p)
	// A write with a deadline cannot be put off. crypto/tls closes with one, so nothing is left behind.
	if err == nil && c.socket.writes.hasUsers() {
		err = c.batch.Flush()
	}
	return n, err
}

func (c *coalescer) flushSoon() {
	runtime.Gosched()
	c.turn.take()
	defer c.turn.end()
	if c.err, c.batch = c.socket.server.endBatch(c.batch), nil; c.err != nil {
		_ = c.socket.Close() // or the server might not hear of it until the connection has been idle for long
	}
}
