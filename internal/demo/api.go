// Package demo is a slow sample API, a configuration for it, a tour of what the cache does to it, and sample traffic.
package demo

import (
	"encoding/json"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"
)

// api is a small shop. It sends no cache headers unless a handler says otherwise, as most APIs do not.
type api struct {
	shop  *shop
	delay time.Duration
	calls atomic.Int64
}

// NewAPI returns the sample API, in which every answer takes delay. Each is numbered in X-Origin-Call, so a number
// seen twice shows a call saved.
func NewAPI(delay time.Duration) http.Handler {
	a := &api{shop: newShop(), delay: delay}
	r := chi.NewRouter()
	r.Use(a.slow)
	r.Get("/products", a.list)
	r.Post("/products", a.create)
	r.Get("/products/{id}", a.read)
	r.Put("/products/{id}", a.replace)
	r.Delete("/products/{id}", a.remove)
	r.Get("/report", a.report)
	r.Get("/rates/{currency}", a.rate)
	r.Get("/me", a.me)
	r.Get("/search", a.search)
	r.Get("/checkout/{step}", a.checkout)
	return r
}

func (a *api) slow(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Origin-Call", strconv.FormatInt(a.calls.Add(1), 10))
		if r.Method == http.MethodHead {
			chi.RouteContext(r.Context()).RouteMethod = http.MethodGet
		}
		select {
		case <-time.After(a.delay):
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
}

func (a *api) list(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, a.shop.list()) }

func (a *api) read(w http.ResponseWriter, r *http.Request) {
	p, found := a.shop.get(productID(r))
	replyProduct(w, p, found)
}

func (a *api) create(w http.ResponseWriter, r *http.Request) {
	p, ok := readProduct(w, r)
	if !ok {
		return
	}
	if p, ok = a.shop.add(p); !ok {
		refuse(w, http.StatusInsufficientStorage, "the shop is full; delete a product")
		return
	}
	w.Header().Set("Location", "/products/"+strconv.Itoa(p.ID))
	reply(w, http.StatusCreated, p)
}

func (a *api) replace(w http.ResponseWriter, r *http.Request) {
	if p, ok := readProduct(w, r); ok {
		p.ID = productID(r)
		replyProduct(w, p, a.shop.replace(p))
	}
}

func (a *api) remove(w http.ResponseWriter, r *http.Request) {
	p, found := a.shop.remove(productID(r))
	replyProduct(w, p, found)
}

func (a *api) report(w http.ResponseWriter, _ *http.Request) {
	products, value := a.shop.list(), 0.0
	for _, p := range products {
		value += p.Price
	}
	reply(w, http.StatusOK, map[string]float64{"products": float64(len(products)), "value": value})
}

func (a *api) rate(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, map[string]string{
		"currency": chi.URLParam(r, "currency"), "as_of": time.Now().Format(time.TimeOnly),
	})
}

func (a *api) me(w http.ResponseWriter, r *http.Request) {
	name, _, signedIn := r.BasicAuth()
	if !signedIn {
		w.Header().Set("WWW-Authenticate", `Basic realm="sample"`)
		refuse(w, http.StatusUnauthorized, "sign in as anyone: curl -u ann:")
		return
	}
	w.Header().Set("Cache-Control", "private")
	reply(w, http.StatusOK, map[string]string{"name": name})
}

// search forbids caching, as many frameworks do by default, which gives the dashboard something to advise on.
func (a *api) search(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	reply(w, http.StatusOK, a.shop.search(r.URL.Query().Get("q")))
}

func (a *api) checkout(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, map[string]string{"step": chi.URLParam(r, "step")})
}

// productID returns 0, which no product has, unless the path holds a number in its plain spelling.
func productID(r *http.Request) int {
	text := chi.URLParam(r, "id")
	if id, err := strconv.Atoi(text); err == nil && strconv.Itoa(id) == text {
		return id
	}
	return 0
}

func readProduct(w http.ResponseWriter, r *http.Request) (p product, ok bool) {
	const maxBody = 1 << 10
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&p) != nil || p.Price < 0 || p.Price > 1e9 {
		refuse(w, http.StatusBadRequest, `send up to 1 KiB of JSON such as {"name":"Kettle","price":25}`)
		return p, false
	}
	return p, true
}

func replyProduct(w http.ResponseWriter, p product, found bool) {
	if found {
		reply(w, http.StatusOK, p)
	} else {
		refuse(w, http.StatusNotFound, "no such product")
	}
}

func refuse(w http.ResponseWriter, status int, why string) {
	reply(w, status, map[string]string{"error": why})
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the caller has left
}
