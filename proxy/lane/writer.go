package lane

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"forecache/store/blob"
)

// gatherLimit is how much a Writer holds back for want of a Flush.
const gatherLimit = 32 << 10

// Writer is the lane's http.ResponseWriter. It frames an answer as net/http does, but guesses neither a Content-Type
// nor a Content-Length, and takes trailers only by http.TrailerPrefix. It must not be used after Answer has returned.
type Writer struct {
	conn    *conn
	header  http.Header
	out     bytes.Buffer // not yet sent
	forHead bool         // the request is a HEAD
	closing bool         // the connection ends with this answer

	framing framing
	left    int64 // of a sized body
	err     error // of the first write that failed
}

// framing is how a client knows where the body ends.
type framing uint8

const (
	undecided framing = iota // the head has not been written
	bodiless
	sized
	chunked
)

// Send writes a whole answer, in place of all the other methods. It returns the size of the body, or 0 if the client
// did not take it all.
func (w *Writer) Send(a *Answer) (sent int64) {
	w.framing, w.closing = bodiless, w.closing || w.conn.server.draining()
	front, back := a.render(w.out.AvailableBuffer(), w.closing, w.conn.overTLS)
	defer w.out.Grow(len(front)) // so that the next answer fits
	if w.transmit(front, back) != nil {
		return 0
	}
	return int64(a.Body.Len())
}

// Header implements http.ResponseWriter.
func (w *Writer) Header() http.Header { return w.header }

// WriteHeader implements http.ResponseWriter. An informational status is sent at once.
func (w *Writer) WriteHeader(status int) {
	if w.framing != undecided {
		return
	}
	if status >= http.StatusOK {
		w.frame(status)
	}
	w.out.Write(appendStatusLine(w.out.AvailableBuffer(), status))
	_ = w.header.WriteSubset(&w.out, unsentWith(status)) // a buffer takes everything
	if status < http.StatusOK {
		w.out.WriteString("\r\n")
		w.Flush()
		return
	}
	if _, given := w.header["Date"]; !given {
		w.out.Write(time.Now().UTC().AppendFormat(append(w.out.AvailableBuffer(), "Date: "...), http.TimeFormat+"\r\n"))
	}
	if w.closing = w.closing || w.conn.server.draining(); w.closing {
		w.out.WriteString(closingLine)
	}
	if w.framing == chunked {
		w.out.WriteString("Transfer-Encoding: chunked\r\n")
	}
	w.out.WriteString("\r\n")
}

// unsentWith lists the fields that a status forbids (RFC 9110, sections 8.6 and 15.4.5).
func unsentWith(status int) map[string]bool {
	switch {
	case status == http.StatusNotModified:
		return map[string]bool{"Content-Length": true, "Content-Type": true}
	case status == http.StatusNoContent, status < http.StatusOK:
		return map[string]bool{"Content-Length": true}
	}
	return nil
}

func (w *Writer) frame(status int) {
	length, err := strconv.ParseUint(w.header.Get("Content-Length"), 10, 63)
	if err != nil { // an origin may say anything there over HTTP/2
		delete(w.header, "Content-Length")
	}
	switch {
	case w.forHead, status == http.StatusNoContent, status == http.StatusNotModified:
		w.framing = bodiless
	case err != nil:
		w.framing = chunked
	default:
		w.framing, w.left = sized, int64(length)
	}
}

// Write implements http.ResponseWriter.
func (w *Writer) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	switch {
	case w.framing == bodiless || len(p) == 0:
	case w.framing == chunked:
		w.out.Write(append(strconv.AppendInt(w.out.AvailableBuffer(), int64(len(p)), 16), "\r\n"...))
		w.out.Write(p)
		w.out.WriteString("\r\n")
	case int64(len(p)) > w.left:
		w.closing = true
		return 0, http.ErrContentLength
	case len(p) <= copyLimit:
		w.left -= int64(len(p))
		w.out.Write(p)
	default:
		w.left -= int64(len(p))
		_ = w.transmit(w.out.Bytes(), blob.Of(p)) // the error stays in w
	}
	if w.out.Len() > gatherLimit {
		w.Flush()
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

// FlushError sends what has been written, for http.ResponseController.
func (w *Writer) FlushError() error { return w.transmit(w.out.Bytes(), blob.Blob{}) }

// Flush implements http.Flusher.
func (w *Writer) Flush() { _ = w.FlushError() }

func (w *Writer) transmit(front []byte, back blob.Blob) error {
	if w.err == nil && len(front)+back.Len() > 0 {
		w.err = w.conn.writeAnswer(front, back)
	}
	w.out.Reset()
	return w.err
}

// finish ends the answer. It returns io.EOF if the connection can carry no other.
func (w *Writer) finish() error {
	w.WriteHeader(http.StatusOK)
	if w.framing == chunked {
		w.out.WriteString("0\r\n")
		_ = w.trailer().Write(&w.out) // as above
		w.out.WriteString("\r\n")
	}
	if w.FlushError() != nil || w.closing || w.left > 0 {
		return io.EOF
	}
	return nil
}

func (w *Writer) trailer() (trailer http.Header) {
	for key, values := range w.header {
		if name, ok := strings.CutPrefix(key, http.TrailerPrefix); ok {
			if trailer == nil {
				trailer = http.Header{}
			}
			trailer[name] = values
		}
	}
	return trailer
}

func (s *Server) borrowWriter(c *conn, h *head) *Writer {
	w := s.writers.Get().(*Writer)
	w.conn, w.forHead, w.closing = c, h.request.Method == http.MethodHead, h.closing
	return w
}

func (s *Server) returnWriter(w *Writer) {
	clear(w.header)
	*w = Writer{header: w.header, out: w.out}
	s.writers.Put(w)
}
