package source

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"forecache/policy"
)

// api is an origin given as data. An answer is its body, after an optional status and headers, set off by " | ".
type api map[string]string

func (a api) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	a.ServeHTTP(w, req)
	return w.Result(), nil
}

func (a api) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	parts := strings.Split(cmp.Or(a[req.URL.RequestURI()], "404 | "), " | ")
	status := http.StatusOK
	for _, part := range parts[:len(parts)-1] {
		if name, value, isHeader := strings.Cut(part, ": "); isHeader {
			w.Header().Add(name, value)
		} else {
			_, _ = fmt.Sscan(part, &status)
		}
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, parts[len(parts)-1])
}

func routeWith(settings policy.IDSource) *policy.Route {
	origin := &policy.Origin{URLs: []*url.URL{{Scheme: "http", Host: "origin.test"}}}
	return &policy.Route{Origin: origin, Guard: &policy.Guard{Source: &settings}}
}

func readAll(t *testing.T, s *Source) (string, error) {
	var ids []string
	_, err := s.Read(t.Context(), func(id string) { ids = append(ids, strings.Clone(id)) })
	return strings.Join(ids, " "), err
}

func TestReadings(t *testing.T) {
	type from = policy.IDSource
	byPage := from{Page: &policy.NumberPaging{Param: "p", Start: 1}}
	byCursor := from{IDs: "data", Cursor: &policy.CursorPaging{From: "meta.cursor", Param: "after"}}
	tests := map[string]struct {
		from      from
		api       api
		want, err string
	}{
		"kinds of ID": {
			from: from{IDs: "data.#.id"},
			api: api{"/l": `{"data":[{"id":9007199254740993},{"id":"caf\u00e9"},{"id":7.0},
				{"id":1e3},{"id":1.5},{"id":null}]}`},
			want: "9007199254740993 café 7 1000 1.5",
		},
		"byte order mark": {api: api{"/l": "\uFEFF[1,2]"}, want: "1 2"},
		"nested arrays": {
			from: from{IDs: "#.v.#.id"},
			api:  api{"/l": `[{"v":[{"id":1},{"id":2}]},{"v":[{"id":3}]}]`},
			want: "1 2 3",
		},
		"keys as IDs": {from: from{IDs: "@keys"}, api: api{"/l": `{"a":{},"b":{}}`}, want: "a b"},
		"NDJSON":      {from: from{IDs: "id"}, api: api{"/l": "{\"id\":1}\r\n\r\n{\"id\":2}\r\n"}, want: "1 2"},
		"NDJSON rows with fields named like paging": {
			from: from{IDs: "id"},
			api:  api{"/l": "{\"id\":1}\n" + `{"id":2,"total":90,"next":"/3","meta":{"more":true}}`},
			want: "1 2",
		},
		"NDJSON rows with several IDs each": {
			from: from{IDs: "#.[id,slug]"},
			api:  api{"/l": `Content-Type: application/x-ndjson | {"id":1,"slug":"a","count":90}`},
			want: "1 a",
		},
		"NDJSON with the last row as its cursor": {
			from: from{IDs: "id", Cursor: &policy.CursorPaging{From: "id", Param: "after"}},
			api:  api{"/l": "{\"id\":1}\n" + `{"id":2,"count":90}`, "/l?after=2": "204 | "},
			want: "1 2",
		},
		"NDJSON whose lines are pages, and stop short": {
			from: from{IDs: "data.#.id"},
			api:  api{"/l": `{"data":[{"id":1}]}` + "\n" + `{"data":[{"id":2}],"has_more":true}`},
			err:  "says that there is more",
		},
		"NDJSON of one": {
			from: from{IDs: "#.id"},
			api:  api{"/l": `Content-Type: application/x-ndjson | {"id":1}`},
			want: "1",
		},
		"Link": {
			api: api{
				"/l":     `Link: </l?p=9>; rel="last", <http://ORIGIN.test:80/l?p=2>; rel="next" | [1]`,
				"/l?p=2": `Link: <?p=3>; rel=next | [2]`, "/l?p=3": `X-Total-Count: 3 | [3]`,
			},
			want: "1 2 3",
		},
		"next in the body": {
			from: from{IDs: "data", Next: "links.next"},
			api:  api{"/l": `{"data":[1],"links":{"next":{"href":"/m"}}}`, "/m": `{"data":[2],"links":{"next":null}}`},
			want: "1 2",
		},
		"cursor, past an empty page": {
			from: byCursor,
			api: api{
				"/l": `{"data":[1],"meta":{"cursor":"a&b="}}`, "/l?after=a%26b%3D": `{"data":[],"meta":{"cursor":5}}`,
				"/l?after=5": `{"data":[2],"meta":{"cursor":""}}`,
			},
			want: "1 2",
		},
		"cursor handed back": {
			from: byCursor,
			api:  api{"/l": `{"data":[1],"meta":{"cursor":"a"}}`, "/l?after=a": `{"data":null,"meta":{"cursor":"a"}}`},
			want: "1",
		},
		"pages": {
			from: byPage,
			api:  api{"/l?p=1": `[1,2]`, "/l?p=2": `[3]`, "/l?p=3": `[]`},
			want: "1 2 3",
		},
		"404 after short page": {from: byPage, api: api{"/l?p=1": `[1,2]`, "/l?p=2": `[3]`}, want: "1 2 3"},
		"404 after the total": {
			from: byPage,
			api:  api{"/l?p=1": `[1]`, "/l?p=2": `X-Total: 2 | [2]`},
			want: "1 2",
		},
		"offsets count rows": {
			from: from{URL: "/l?o=9&n=2", IDs: "#.v", Offset: &policy.NumberPaging{Param: "o"}},
			api:  api{"/l?n=2&o=0": `[{"v":[1,2,3]},{"v":[4]}]`, "/l?n=2&o=2": `[{"v":[5]}]`, "/l?n=2&o=3": `204 | `},
			want: "1 2 3 4 5",
		},
		"redirect": {api: api{"/l": `301 | Location: /l/ | `, "/l/": `[1]`}, want: "1"},
		"no more after all": {
			from: from{IDs: "data"},
			api:  api{"/l": `{"data":[1],"next_cursor":"x","has_more":false}`},
			want: "1",
		},

		"500 midway": {
			api: api{"/l": `Link: </m>; rel=next | [1]`, "/m": `500 | []`},
			err: "page 2: the source answered 500",
		},
		"404 after full page": {
			from: byPage,
			api:  api{"/l?p=1": `[1]`, "/l?p=2": `[2]`},
			err:  "page 3: the source answered 404",
		},
		"login page": {
			api: api{"/l": `302 | Location: /in | `, "/in": "<!doctype html>\n<form>"},
			err: "login page",
		},
		"empty list": {api: api{"/l": `[]`}, err: "no IDs"},
		"empty body": {from: byPage, api: api{"/l?p=1": `[1]`, "/l?p=2": `200 | `}, err: "not valid JSON"},
		"cut short":  {api: api{"/l": `[1,2`}, err: "not valid JSON"},
		"error with a 200": {
			from: from{IDs: "#.id"},
			api:  api{"/l": `{"error":"denied"}`},
			err:  `no list at "#.id"`,
		},
		"error in NDJSON": {
			from: from{IDs: "id"},
			api:  api{"/l": "{\"id\":1}\n{\"error\":1}"},
			err:  "line 2 has no ID",
		},
		"wrong field":  {from: from{IDs: "#.sku"}, api: api{"/l": `[{"id":1}]`}, err: "no row has an ID"},
		"rows for IDs": {api: api{"/l": `[{"id":1}]`}, err: "an object in place of an ID"},
		"link loops": {
			api: api{"/l": `Link: </m>; rel=next | [1]`, "/m": `Link: </l>; rel=next | [2]`},
			err: "loop",
		},
		"redirect loops": {api: api{"/l": `302 | Location: /l | `}, err: "answered 302"},
		"link leaves": {
			api: api{"/l": `Link: <http://other.test/l>; rel=next | [1]`},
			err: `another host, "other.test"`,
		},
		"page number ignored": {from: byPage, api: api{"/l?p=1": `[1]`, "/l?p=2": `[1]`}, err: "same IDs"},
		"more by header":      {api: api{"/l": `X-Total-Count: 9 | [1]`}, err: "X-Total-Count says 9"},
		"more by range":       {api: api{"/l": `206 | Content-Range: 0-0/9 | [1]`}, err: "Content-Range says 9"},
		"more by total": {
			from: from{IDs: "data"},
			api:  api{"/l": `{"data":[1],"meta":{"totalCount":9}}`},
			err:  "meta.totalCount says 9",
		},
		"more by next": {
			from: from{IDs: "data"},
			api:  api{"/l": `{"data":[1],"next":"/m"}`},
			err:  `"next" says that there is more`,
		},
		"more by flag":       {from: byCursor, api: api{"/l": `{"data":[1],"has_more":true}`}, err: `"has_more" says`},
		"query stays secret": {from: from{URL: "/l?key=secret"}, err: "/l, page 1: the source answered 404"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			test.from.URL = cmp.Or(test.from.URL, "/l")
			got, err := readAll(t, New(routeWith(test.from), test.api))
			switch {
			case test.err == "" && (err != nil || got != test.want):
				t.Errorf("got %q, %v; want %q", got, err, test.want)
			case test.err != "" && (err == nil || !strings.Contains(err.Error(), test.err)):
				t.Errorf("got the error %v, want one with %q", err, test.err)
			}
		})
	}
}

func TestHeadersGoToNoOtherHost(t *testing.T) {
	var strayed atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Store(true) }))
	defer other.Close()
	pages := api{"/link": "Link: <" + other.URL + ">; rel=next | [1]", "/moved": "302 | Location: " + other.URL + " | "}
	own := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer t" {
			t.Error("the source did not get its header")
		}
		pages.ServeHTTP(w, req)
	}))
	defer own.Close()

	for path := range pages {
		settings := policy.IDSource{URL: own.URL + path, Header: http.Header{"Authorization": {"Bearer t"}}}
		if _, err := readAll(t, New(routeWith(settings), nil)); err == nil || strayed.Load() {
			t.Errorf("%s: error %v, and the other host was called: %t", path, err, strayed.Load())
		}
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestRetryAfterIsObeyedAndSilenceEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open := time.Now().Add(3 * time.Second)
		limited := transportFunc(func(req *http.Request) (*http.Response, error) {
			if time.Now().Before(open) {
				return api{"/l": "429 | Retry-After: 3 | "}.RoundTrip(req)
			}
			return api{"/l": "[1]"}.RoundTrip(req)
		})
		route := routeWith(policy.IDSource{URL: "/l"})
		if got, err := readAll(t, New(route, limited)); got != "1" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}

		silent := transportFunc(func(req *http.Request) (*http.Response, error) {
			<-req.Context().Done()
			return nil, req.Context().Err()
		})
		if _, err := readAll(t, New(route, silent)); err == nil {
			t.Error("a silent source gave a listing")
		}
	})
}

func TestNextLink(t *testing.T) {
	for field, want := range map[string]string{
		`<a>; rel="prev", <b>; rel="next"`:              "b",
		`<a,b;c>;REL=Next`:                              "a,b;c",
		`<a>; rel="last next"`:                          "a",
		`<a>; title="x, <b>; rel=next \" "; rel="prev"`: "",
		`<a>; title="; rel=next"`:                       "",
		`<a>; rel=next-archive`:                         "",
		`<a; rel=next`:                                  "",
	} {
		if got := nextLink(http.Header{"Link": {field}}); got != want {
			t.Errorf("nextLink(%s) = %q, want %q", field, got, want)
		}
	}
}

func FuzzNextLink(f *testing.F) {
	f.Add(`<a>; title="x, \"y"; rel="prev", <b>; rel=next`)
	f.Fuzz(func(t *testing.T, field string) {
		if got := nextLink(http.Header{"Link": {field}}); !strings.Contains(field, got) {
			t.Errorf("%q is not in the field", got)
		}
		if got := nextLink(http.Header{"Link": {"</n>; rel=next", field}}); got != "/n" {
			t.Errorf("a later line changed the link to %q", got)
		}
	})
}
