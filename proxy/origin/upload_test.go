package origin

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// A context that is never ended stays in its parent, with all that it refers to.
func TestAnUploadsContextEndsWithItsAnswer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	defer server.Close()
	pool := New(originAt(t, server.URL), Options{})
	defer pool.Close()

	req := &http.Request{Method: http.MethodPut, URL: URL("/"), Body: io.NopCloser(strings.NewReader("v1")), ContentLength: 2}
	resp, err := pool.RoundTrip(req.WithContext(t.Context()))
	if err != nil {
		t.Fatal(err)
	}
	if body, err := io.ReadAll(resp.Body); err != nil || string(body) != "v1" {
		t.Errorf("the answer is %q, with error %v", body, err)
	}
	if resp.Body.Close(); resp.Request.Context().Err() == nil {
		t.Error("the context is still alive")
	}
}
