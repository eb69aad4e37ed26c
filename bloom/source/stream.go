package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tidwall/gjson"
)

// streamDocument reads a JSON document of any length, one row at a time.
func (r *bodyReader) streamDocument(body io.Reader) error {
	if !r.path.plain {
		return fmt.Errorf("a page larger than %d MiB needs a plain source.ids such as data.#.id", maxHeld>>20)
	}
	s := stream{bodyReader: r, input: &rationedReader{r: body, left: maxHeld}}
	s.decoder = json.NewDecoder(s.input)
	rest, err := s.descend(r.path.rows)
	if err != nil {
		return err
	}
	if _, err := s.decoder.Token(); err != io.EOF {
		return errors.Join(errors.New("the answer goes on after its JSON"), err)
	}
	r.page.document = gjson.ParseBytes(rest)
	return nil
}

type stream struct {
	*bodyReader
	input   *rationedReader
	decoder *json.Decoder
}

// descend reads the value in which the keys lead to the rows, and returns it without any row but the last.
func (s *stream) descend(keys []string) (json.RawMessage, error) {
	if len(keys) == 0 {
		return s.readRows()
	}
	if err := s.enter('{'); err != nil {
		return nil, err
	}
	members := map[string]json.RawMessage{}
	for s.decoder.More() {
		token, err := s.decoder.Token()
		if err != nil {
			return nil, err
		}
		var value json.RawMessage
		name, _ := token.(string)
		if name == keys[0] {
			value, err = s.descend(keys[1:])
		} else {
			err = s.decoder.Decode(&value)
		}
		if err != nil {
			return nil, err
		}
		members[name] = value
	}
	if err := s.leave(); err != nil {
		return nil, err
	}
	if members[keys[0]] == nil {
		return nil, s.noList()
	}
	return json.Marshal(members)
}

func (s *stream) readRows() (json.RawMessage, error) {
	if err := s.enter('['); err != nil {
		return nil, err
	}
	var row json.RawMessage
	outside := s.input.left
	for s.input.left = maxHeld; s.decoder.More(); s.input.left = maxHeld {
		if err := s.decoder.Decode(&row); err != nil {
			return nil, err
		}
		s.page.rows++
		if err := s.take(gjson.GetBytes(row, s.path.field)); err != nil {
			return nil, err
		}
	}
	err := s.leave()
	s.input.left = outside
	return fmt.Appendf(nil, "[%s]", row), err
}

func (s *stream) enter(bracket json.Delim) error {
	token, err := s.decoder.Token()
	if err == nil && token != bracket {
		return s.noList()
	}
	return err
}

func (s *stream) leave() error {
	_, err := s.decoder.Token()
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}

// rationedReader bounds what a json.Decoder buffers, which is otherwise a whole value however long.
type rationedReader struct {
	r    io.Reader
	left int
}

func (r *rationedReader) Read(p []byte) (int, error) {
	if r.left <= 0 {
		return 0, errTooLarge
	}
	n, err := r.r.Read(p[:min(len(p), 64<<10)])
	r.left -= n
	return n, err
}
