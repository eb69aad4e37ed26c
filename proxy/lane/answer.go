// Package lane serves reads below net/http, where a hit costs little more than the kernel's own work.
//
// The lane wraps each connection and reads it before net/http does. A GET or HEAD in a strict subset of HTTP/1.1 goes
// to a Responder, and any other request is handed to net/http byte for byte (lane.go). Over HTTP/2, net/http gets every
// request that cannot be answered at once (http2.go).
package lane

import (
	"context"
	"net/http"
	"strconv"

	"forecache/policy"
	"forecache/store/blob"
)

// Responder answers a GET or HEAD that has no body. Both methods run on the connection's goroutine.
type Responder interface {
	// AnswerAtOnce fills in the answer, or returns false if it would have to wait for one. It must keep neither
	// argument, nor any string in the request, after it returns.
	AnswerAtOnce(*policy.Request, *Answer) bool

	// Answer answers what AnswerAtOnce has declined over HTTP/1.1, and owns the request. ctx ends with the connection.
	// Like an http.Handler, it may panic with http.ErrAbortHandler to cut the answer short.
	Answer(ctx context.Context, w *Writer, r *policy.Request)
}

// Answer is a whole response, ready for the wire. The lane adds the status line, Connection if it is needed, and the
// blank line. Head and Fields hold "Name: value\r\n" lines, among them Date and, unless the status forbids a body,
// Content-Length.
type Answer struct {
	Room int // set for AnswerAtOnce, which must decline if the body is larger; at least 4 KiB

	Status int
	Head   string    // the lines that are the same for every client
	Fields []byte    // the lines that change; it arrives empty, to be appended to, and the lane reuses it
	Body   blob.Blob // empty for HEAD and 304
}

const (
	leastRoom = 4 << 10

	// A body up to copyLimit is copied behind the head, which costs less than a second buffer in the system call.
	copyLimit = 4 << 10

	// recordSize is the most that one TLS record holds.
	recordSize = 16 << 10

	closingLine = "Connection: close\r\n"
)

// render appends the answer to out as far as that pays, and returns the rest of the body.
func (a *Answer) render(out []byte, closing, overTLS bool) (front []byte, back blob.Blob) {
	out = appendStatusLine(out, a.Status)
	out = append(out, a.Head...)
	out = append(out, a.Fields...)
	if closing {
		out = append(out, closingLine...)
	}
	out = append(out, "\r\n"...)
	if a.Body.File() != nil {
		return out, a.Body
	}

	body, copied := a.Body.Bytes(), 0
	switch {
	case overTLS: // the head does not get a record, and so a packet, to itself
		copied = min(len(body), max(recordSize-len(out), 0))
	case len(body) <= copyLimit:
		copied = len(body)
	}
	return append(out, body[:copied]...), blob.Of(body[copied:])
}

func (a *Answer) clear() { *a = Answer{Fields: a.Fields[:0]} }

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
