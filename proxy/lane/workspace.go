package lane

import (
	"net/http"
	"strconv"
)

const (
	// inputSize bounds the head of a request that the lane reads. A larger one goes to net/http.
	inputSize = 16 << 10

	// A body up to copyLimit is copied behind the head, which costs less than a second buffer in the system call.
	copyLimit = 4 << 10

	// recordSize is the most that one TLS record holds.
	recordSize = 16 << 10
)

// A workspace is the memory needed to read and answer a request. A connection borrows one only while it has unread
// bytes, so an idle connection costs little and the busy ones share a few that stay in the processor's cache.
type workspace struct {
	head       head
	answer     Answer
	output     []byte
	start, end int // the unread part of input
	input      [inputSize]byte
}

func (w *workspace) unread() []byte { return w.input[w.start:w.end] }

// consume drops n unread bytes, and with them whatever was parsed.
func (w *workspace) consume(n int) {
	w.head.reset()
	if w.start += n; w.start == w.end {
		w.start, w.end = 0, 0
	}
}

// room returns the free end of the buffer, which is empty only if one head fills all of it.
func (w *workspace) room() []byte {
	if w.start > 0 {
		w.start, w.end = 0, copy(w.input[:], w.unread())
		w.head.reset()
	}
	return w.input[w.end:]
}

// render returns the answer as the two pieces to write, and clears it. The second piece may be empty.
func (w *workspace) render(closing, overTLS bool) (front, back []byte) {
	a := &w.answer
	out := appendStatusLine(w.output[:0], a.Status)
	out = append(out, a.Head...)
	out = append(out, a.Fields...)
	if closing {
		out = append(out, "Connection: close\r\n"...)
	}
	out = append(out, "\r\n"...)

	copied := 0
	switch {
	case overTLS: // the head does not get a record, and so a packet, to itself
		copied = min(len(a.Body), max(recordSize-len(out), 0))
	case len(a.Body) <= copyLimit:
		copied = len(a.Body)
	}
	out = append(out, a.Body[:copied]...)
	w.output, back = out, a.Body[copied:]
	w.clearAnswer()
	return w.output, back
}

func (w *workspace) clearAnswer() { w.answer = Answer{Fields: w.answer.Fields[:0]} }

func appendStatusLine(out []byte, status int) []byte {
	if status == http.StatusOK {
		return append(out, "HTTP/1.1 200 OK\r\n"...)
	}
	text := http.StatusText(status)
	if text == "" {
		text = "status code " + strconv.Itoa(status) // net/http's words
	}
	out = strconv.AppendInt(append(out, "HTTP/1.1 "...), int64(status), 10)
	return append(append(append(out, ' '), text...), "\r\n"...)
}
