package origin

import (
	"bytes"
	"io"
	"net/http"
)

// SmallBody is the most that can leave in one write with its request's head.
const SmallBody = 4 << 10

// Held returns a request's body that is all in memory, which lets a small one go out with the head.
func Held(body []byte) io.ReadCloser { return heldBody{bytes.NewReader(body)} }

type heldBody struct{ *bytes.Reader }

func (heldBody) Close() error { return nil }

// smallBody returns the request's body, if it is held and small and the request does not ask leave to send it.
func smallBody(req *http.Request) (body *bytes.Reader, small bool) {
	held, ok := req.Body.(heldBody)
	return held.Reader, ok && held.Size() <= SmallBody && req.Header["Expect"] == nil
}
