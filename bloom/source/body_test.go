package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

func collect(ids *[]string) func(string) error {
	return func(id string) error {
		*ids = append(*ids, strings.Clone(id))
		return nil
	}
}

func TestALargePageIsPassedOnBeforeItEnds(t *testing.T) {
	const rows = (maxHeld + 1<<20) / 4096
	var text bytes.Buffer
	text.WriteString(`{"total":7,"data":[`)
	for i := range rows {
		fmt.Fprintf(&text, `{"pad":"%4096s","id":%d},`, "", i)
	}
	text.WriteString(`{"id":"last"}],"next":"/m"}`)

	body, unreadAtFirst := bytes.NewReader(text.Bytes()), 0
	p, err := readBody(body, "", parseIDPath("data.#.id"), func(id string) error {
		if id == "0" {
			unreadAtFirst = body.Len()
		}
		return nil
	})
	if err != nil || p.ids != rows+1 || unreadAtFirst < 1<<19 {
		t.Fatalf("%d IDs, %v; %d bytes were unread at the first", p.ids, err, unreadAtFirst)
	}
	if want := `{"data":[{"id":"last"}],"next":"/m","total":7}`; p.document.Raw != want {
		t.Errorf("what is left for paging is %s, want %s", p.document.Raw, want)
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

func TestARowWithoutEndIsRefused(t *testing.T) {
	r := bodyReader{path: parseIDPath("")}
	if err := r.streamDocument(io.MultiReader(strings.NewReader(`["`), endless('x'))); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
}

// FuzzListing compares the two ways to read a document.
func FuzzListing(f *testing.F) {
	f.Add([]byte(`{"meta":{"total":2},"data":[{"id":1},{"id":["a",2e1]}],"next":null}`))
	f.Add([]byte(`{"data":[{"id":1}`))
	f.Add([]byte("{\"data\":[{\"id\":1}]}\n{\"data\":[]}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		path := parseIDPath("data.#.id")
		var held, streamed []string
		p, heldErr := readBody(bytes.NewReader(text), "", path, collect(&held))
		signOfMore(p.document)
		statedTotal(nil, p.document)

		r := bodyReader{path: path, emit: collect(&streamed)}
		if r.streamDocument(bytes.NewReader(text)) != nil {
			return
		}
		if !json.Valid(text) {
			t.Fatal("invalid JSON was taken for a whole listing")
		}
		for _, id := range held { // of a key that comes twice, the stream takes both values
			if heldErr == nil && !slices.Contains(streamed, id) {
				t.Errorf("the stream missed %q", id)
			}
		}
	})
}
