package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"forecache/policy"
)

const (
	maxPages      = 1_000_000
	maxEmptyPages = 1000 // in a row: a store that filters after paging sends some

	pagingAdvice = "set source.next, cursor, page or offset to match the API"
)

var errTooManyPages = fmt.Errorf("the source has more than %d pages; ask for larger ones", maxPages)

// walk is one reading of a source's pages.
type walk struct {
	settings *policy.IDSource
	numbers  *policy.NumberPaging // the page or offset setting
	path     idPath
	client   *client
	emit     func(string) error

	seen               map[uint64]bool // hashes of the addresses visited and of the pages' IDs
	pages, rows, empty int             // pages with rows, the rows in them, and pages without since the last
	first, last        page
	total              int // the least that any page has stated: rows come and go during the walk
	totalFrom          string
}

func (s *Source) readPages(ctx context.Context, limit int, emit func(string) error) (pages int, err error) {
	client, address, err := s.newClient()
	if err != nil {
		return 0, err
	}
	defer client.close()
	w := &walk{settings: s.settings, path: parseIDPath(s.settings.IDs), client: client, emit: emit}
	w.numbers, w.seen = cmp.Or(s.settings.Page, s.settings.Offset), map[uint64]bool{}
	if w.numbers != nil {
		address = w.numbered(address)
	}

	where := address.EscapedPath() // a query may hold a secret
	for number := 1; address != nil; number++ {
		if number > limit {
			return w.pages, errTooManyPages
		}
		if address, err = w.visit(ctx, address); err != nil {
			return w.pages, fmt.Errorf("%s, page %d: %w", where, number, err)
		}
	}
	if w.rows < w.total {
		return w.pages, fmt.Errorf("%s: read %d rows, but %s says %d; %s",
			where, w.rows, w.totalFrom, w.total, pagingAdvice)
	}
	return w.pages, nil
}

// visit reads one page and returns the address of the next, or nil after the last.
func (w *walk) visit(ctx context.Context, address *url.URL) (*url.URL, error) {
	if w.repeats(xxhash.Sum64String(address.RequestURI())) {
		return nil, errors.New("the pages lead round in a loop")
	}
	resp, address, err := w.client.get(ctx, address)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()

	var p page
	switch status := resp.StatusCode; {
	case status == http.StatusOK || status == http.StatusPartialContent:
		if p, err = readBody(resp.Body, resp.Header.Get("Content-Type"), w.path, w.emit); err != nil {
			return nil, err
		}
	case status == http.StatusNoContent:
	case meansNoSuchPage(status) && w.pastTheEnd():
		return nil, nil
	default:
		return nil, fmt.Errorf("the source answered %d", status)
	}

	if p.ids > 0 && w.repeats(p.sum) {
		if w.pastTheEnd() { // some APIs give the last page for any number after it
			return nil, nil
		}
		return nil, errors.New("it has the same IDs as an earlier page; " + pagingAdvice)
	}
	if w.count(p, resp.Header); w.empty > maxEmptyPages {
		return nil, fmt.Errorf("%d pages in a row were empty", maxEmptyPages)
	}
	return w.next(address, resp.Header, p)
}

func (w *walk) repeats(hash uint64) bool {
	seen := w.seen[hash]
	w.seen[hash] = true
	return seen
}

func meansNoSuchPage(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusNotFound ||
		status == http.StatusRequestedRangeNotSatisfiable
}

// pastTheEnd reports whether the numbered pages so far show that there are no more.
func (w *walk) pastTheEnd() bool {
	return w.numbers != nil && w.pages > 0 && (w.last.rows < w.first.rows || w.rows == w.last.total)
}

func (w *walk) count(p page, header http.Header) {
	var from string
	if p.total, from = statedTotal(header, p.envelope()); p.total > 0 && (w.total == 0 || p.total < w.total) {
		w.total, w.totalFrom = p.total, from
	}
	if p.rows == 0 {
		w.empty++
		return
	}
	if w.pages == 0 {
		w.first = p
	}
	w.last, w.pages, w.rows, w.empty = p, w.pages+1, w.rows+p.rows, 0
}

func (w *walk) next(address *url.URL, header http.Header, p page) (*url.URL, error) {
	var link string
	switch {
	case w.numbers != nil && p.rows == 0:
		return nil, nil
	case w.numbers != nil:
		return w.numbered(address), nil
	case w.settings.Cursor != nil:
		name, cursor := w.settings.Cursor.Param, continuation(p.document.Get(w.settings.Cursor.From))
		if p.rows == 0 && cursor != "" && cursor == address.Query().Get(name) {
			return nil, nil // a feed that has caught up hands the cursor back
		}
		if cursor != "" {
			return withParam(address, name, cursor), nil
		}
	case w.settings.Next != "":
		link = continuation(p.document.Get(w.settings.Next))
	}
	if link = cmp.Or(link, nextLink(header)); link != "" {
		return w.client.resolve(address, link)
	}
	if field := signOfMore(p.envelope()); field != "" {
		return nil, fmt.Errorf("the field %.100q says that there is more; %s", field, pagingAdvice)
	}
	return nil, nil
}

func (w *walk) numbered(address *url.URL) *url.URL {
	done := w.pages
	if w.settings.Page == nil {
		done = w.rows
	}
	return withParam(address, w.numbers.Param, strconv.Itoa(w.numbers.Start+done))
}

// withParam sets one query parameter, and leaves the others as they are written.
func withParam(address *url.URL, name, value string) *url.URL {
	pairs := slices.DeleteFunc(strings.Split(address.RawQuery, "&"), func(pair string) bool {
		written, _, _ := strings.Cut(pair, "=")
		return pair == "" || written == name || written == url.QueryEscape(name)
	})
	with := *address
	with.RawQuery = strings.Join(append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(value)), "&")
	return &with
}
