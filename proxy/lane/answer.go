// Package lane answers cache hits below net/http, where they cost little more than the kernel's own work.
//
// net/http stays the one server. The lane wraps each connection and, while the server waits for the next request,
// reads it first. A request in a strict subset of HTTP/1.1 is offered to a Responder. Any other, and any that the
// Responder declines, is handed to net/http byte for byte.
package lane

import "forecache/policy"

// Answer is a whole response, ready for the wire. The lane adds the status line, Connection if it is needed, and the
// blank line. Head and Fields hold "Name: value\r\n" lines, among them Date and, unless the status forbids a body,
// Content-Length.
type Answer struct {
	Status int
	Head   string // the lines that are the same for every client
	Fields []byte // the lines that change; it arrives empty, to be appended to, and the lane reuses it
	Body   []byte // empty for HEAD and 304; the lane only reads it
}

// Responder fills in the answer to a GET or HEAD that has no body, or returns false to leave the request to net/http.
// It runs on the connection's goroutine and may block briefly. It must keep neither argument, nor any string in the
// request, after it returns.
type Responder func(*policy.Request, *Answer) bool
