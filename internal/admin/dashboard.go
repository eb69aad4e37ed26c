package admin

import (
	"embed"
	"net/http"
	"path"

	"github.com/go-chi/chi/v5"
)

// The dashboard's files hold no data, so they need no token: the page asks for it when the API does.
//
//go:embed dashboard
var dashboard embed.FS

func serveDashboard(w http.ResponseWriter, r *http.Request) error {
	name := chi.URLParam(r, "file")
	if name == "" {
		name = "index.html"
	}
	content, err := dashboard.ReadFile("dashboard/" + name)
	if err != nil {
		return notFound(w, r)
	}
	w.Header().Set("Content-Type", contentTypeOf(name))
	_, _ = w.Write(content) // it fails only if the caller has left
	return nil
}

// contentTypeOf does not ask package mime, which believes the system's tables. Some Windows machines call .js
// text/plain, and a browser then refuses the script.
func contentTypeOf(name string) string {
	switch path.Ext(name) {
	case ".js":
		return "text/javascript; charset=utf-8"
	case ".css":
		return "text/css; charset=utf-8"
	case ".svg":
		return "image/svg+xml"
	default:
		return "text/html; charset=utf-8"
	}
}
