package speed

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"

	"forecache/internal/bench/speed/drive"
)

const (
	host = "shop.example.com"

	writeSize   = 256
	writeFields = "Content-Type: application/octet-stream\r\nContent-Length: 256\r\n"

	browserQuery  = "?fields=name,price,stock&lang=en&currency=EUR"
	browserFields = "Connection: keep-alive\r\n" +
		"sec-ch-ua-platform: \"Linux\"\r\n" +
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) " +
		"Chrome/140.0.0.0 Safari/537.36\r\n" +
		"sec-ch-ua: \"Chromium\";v=\"140\", \"Not=A?Brand\";v=\"24\", \"Google Chrome\";v=\"140\"\r\n" +
		"sec-ch-ua-mobile: ?0\r\n" +
		"Accept: application/json, text/plain, */*\r\n" +
		"Sec-Fetch-Site: same-origin\r\n" +
		"Sec-Fetch-Mode: cors\r\n" +
		"Sec-Fetch-Dest: empty\r\n" +
		"Referer: https://shop.example.com/products\r\n" +
		"Accept-Encoding: gzip, deflate\r\n" + // so that every cache sends the same coding
		"Accept-Language: en-GB,en;q=0.9\r\n"
)

// traffic makes a workload's requests. Every cache gets its own, and so the same requests in the same order.
type traffic struct {
	workload
	draws   []int32 // keys, drawn beforehand so that the load's core does not spend its time on them
	sent    int
	fetches int // how many of those sent must reach the origin
}

// drawKeys returns a long, seeded sequence of a workload's keys. Zipf's law here has the exponent 1.
func drawKeys(w workload) []int32 {
	weights, total := make([]float64, w.keys), 0.0
	for rank := range weights {
		if w.zipf {
			total += 1 / float64(rank+1)
		} else {
			total++
		}
		weights[rank] = total
	}
	random := rand.New(rand.NewPCG(1, 2))
	keyOfRank := random.Perm(w.keys) // or else the popular keys would lie together in every cache's memory
	draws := make([]int32, 8*w.keys+1)
	for i := range draws {
		rank, _ := slices.BinarySearch(weights, random.Float64()*total)
		draws[i] = int32(keyOfRank[rank])
	}
	return draws
}

// next is the source of the measured load.
func (t *traffic) next(r *drive.Request) bool {
	key := int(t.draws[t.sent%len(t.draws)])
	passes := t.sent*t.passPercent%100 < t.passPercent
	if t.cold {
		key = t.keys + t.sent
	}
	if t.sent++; passes || t.cold || t.writes {
		t.fetches++
	}
	t.render(r, key, passes)
	return true
}

// first is a source of the first n requests.
func (t *traffic) first(n int) drive.Source {
	return func(r *drive.Request) bool { return t.sent < n && t.next(r) }
}

// everyKey is the source that fills a cache.
func (w workload) everyKey() drive.Source {
	w.conditional, w.reconnect, w.writes = false, false, false
	key := -1
	return func(r *drive.Request) bool {
		key++
		w.render(r, key, false)
		return key < w.keys
	}
}

func (w *workload) appendPath(out []byte, key int, passes bool) []byte {
	if passes {
		out = append(out, passPrefix...)
	} else {
		out = append(strconv.AppendInt(append(out, "/items"...), int64(key%w.routes), 10), '/')
	}
	if w.perUser {
		return append(out, "mine"...)
	}
	return strconv.AppendInt(out, int64(key), 10)
}

func (w *workload) render(r *drive.Request, key int, passes bool) {
	method := "GET "
	if w.writes {
		method = "PUT "
	}
	wire := w.appendPath(append(r.Wire[:0], method...), key, passes)
	subject := wire[len(method):]
	if w.browser {
		wire = append(wire, browserQuery...)
	}
	wire = append(wire, " HTTP/1.1\r\nHost: "+host+"\r\n"...)
	if w.perUser {
		wire = append(wire, "Authorization: "...)
		start := len(wire)
		wire = strconv.AppendInt(append(wire, "Bearer 9f86d081884c7d659a2feaa0c55ad015"...), int64(key), 10)
		subject = wire[start:]
		wire = append(wire, "\r\n"...)
	}
	*r = drive.Request{Status: http.StatusOK, Size: w.bodySize, Prefix: appendBodyStart(r.Prefix[:0], string(subject))}
	switch {
	case w.browser:
		wire = append(wire, browserFields...)
		r.Size, r.Prefix, r.Field = drive.AnySize, append(r.Prefix[:0], "\x1f\x8b"...), "Content-Encoding: gzip"
	case w.conditional:
		wire = append(wire, "If-None-Match: "+etag+"\r\n"...)
		r.Status, r.Size, r.Prefix = http.StatusNotModified, 0, r.Prefix[:0]
	case w.reconnect:
		wire = append(wire, "Connection: close\r\n"...)
	case w.writes:
		r.Status, r.Size, r.Prefix = http.StatusNoContent, 0, r.Prefix[:0]
		wire = append(wire, writeFields...)
	}
	if wire = append(wire, "\r\n"...); w.writes {
		wire = append(wire, make([]byte, writeSize)...)
	}
	r.Wire = wire
}
