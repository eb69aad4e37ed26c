package source

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
)

// maxHeld is the most JSON that is held at once. A larger page is read row by row.
const maxHeld = 8 << 20

var errTooLarge = fmt.Errorf("one row, or all but the rows, is larger than %d MiB", maxHeld>>20)

// page is what remains of a page once its IDs have been passed on.
type page struct {
	document gjson.Result // for a large page, with only the last row; for NDJSON, the last line
	isRow    bool         // the document is an item, whose total or next is its own and says nothing of paging
	rows     int
	ids      int
	total    int    // of rows on all pages, if this one says
	sum      uint64 // of the IDs, to tell a page that comes twice
}

// envelope is where to look for paging fields that the settings do not name.
func (p page) envelope() gjson.Result {
	if p.isRow {
		return gjson.Result{}
	}
	return p.document
}

// bodyReader finds the IDs in one page.
type bodyReader struct {
	path idPath
	emit func(string) error
	page page
}

func readBody(body io.Reader, contentType string, path idPath, emit func(string) error) (page, error) {
	head, err := io.ReadAll(io.LimitReader(body, maxHeld+1))
	if err != nil {
		return page{}, err
	}
	whole := len(head) <= maxHeld
	head = bytes.TrimLeft(head, "\uFEFF \t\r\n")
	all := io.MultiReader(bytes.NewReader(head), body)

	r := bodyReader{path: path, emit: emit}
	switch {
	case isLines(contentType, head):
		err = r.readLines(all)
	case bytes.HasPrefix(head, []byte("<")):
		err = errors.New("the answer is HTML or XML, not JSON; if it is a login page, set source.headers")
	case whole:
		err = r.readDocument(head)
	default:
		err = r.streamDocument(all)
	}
	if err == nil && r.page.rows > 0 && r.page.ids == 0 && path.plain {
		err = fmt.Errorf("no row has an ID at %q; correct source.ids", path.whole)
	}
	return r.page, err
}

// isLines reports whether a body that begins with head is NDJSON, which many servers call JSON or plain text.
func isLines(contentType string, head []byte) bool {
	if strings.Contains(contentType, "ndjson") || strings.Contains(contentType, "jsonl") {
		return true
	}
	first, rest, _ := bytes.Cut(head, []byte("\n"))
	return len(bytes.TrimSpace(rest)) > 0 && json.Valid(first)
}

func (r *bodyReader) take(ids gjson.Result) error {
	return EachID(ids, func(id string) error {
		r.page.ids++
		r.page.sum += xxhash.Sum64String(id)
		return r.emit(id)
	})
}

func (r *bodyReader) readDocument(text []byte) error {
	if !json.Valid(text) { // unlike gjson's check, this one limits the depth
		return errors.New("the answer is not valid JSON")
	}
	r.page.document = gjson.ParseBytes(text)
	ids, rows := r.page.document.Get(r.path.whole), r.path.rowsIn(r.page.document)
	if !ids.IsArray() && (rows.Type != gjson.Null || !rows.Exists()) { // Go servers write an empty list as null
		return r.noList()
	}
	err := r.take(ids)
	if r.page.rows = r.page.ids; rows.IsArray() {
		r.page.rows = int(rows.Get("#").Int())
	}
	return err
}

func (r *bodyReader) noList() error {
	return fmt.Errorf("the answer has no list at %q; source.ids is a path such as #.id or data.#.id", r.path.whole)
}

func (r *bodyReader) readLines(body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxHeld)
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		if !json.Valid(line) {
			return errors.Join(lines.Err(), fmt.Errorf("line %d is not valid JSON", number))
		}
		r.page.document = gjson.ParseBytes(line)
		r.page.isRow = !r.path.rowsIn(r.page.document).IsArray() // a line with a list of rows may be a page
		ids, before := r.path.inLine(r.page.document), r.page.ids
		if !ids.Exists() { // a stream that fails after its 200 can only say so in a line
			return fmt.Errorf("line %d has no ID at %q", number, r.path.whole)
		}
		if err := r.take(ids); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		r.page.rows += r.page.ids - before
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errTooLarge
	}
	return lines.Err()
}
