package source

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/tidwall/gjson"
)

// EachID calls emit for each ID in a JSON value: a string, a number, or arrays of them. A null is no ID.
func EachID(value gjson.Result, emit func(id string) error) (err error) {
	switch {
	case value.IsArray():
		value.ForEach(func(_, element gjson.Result) bool {
			err = EachID(element, emit)
			return err == nil
		})
		return err
	case value.IsObject() || value.IsBool():
		return fmt.Errorf("found %s in place of an ID; the path must end at a string or a number", kindOf(value))
	case value.Type == gjson.Number:
		if whole, ok := wholeNumber(value.Raw); ok {
			return emit(whole)
		}
		return emit(value.Raw) // not Num, which rounds above 2^53
	case value.Str != "":
		return emit(value.Str)
	}
	return nil
}

// wholeNumber turns 7.0 and 7e3 into the digits that a URL would have.
func wholeNumber(number string) (string, bool) {
	const maxBits = 256
	if !strings.ContainsAny(number, ".eE") || len(number) > maxBits {
		return "", false
	}
	f, _, err := big.ParseFloat(number, 10, maxBits, big.ToNearestEven)
	if err != nil || !f.IsInt() || f.MantExp(nil) > maxBits {
		return "", false
	}
	return f.Text('f', 0), true
}

func kindOf(value gjson.Result) string {
	if value.IsObject() {
		return "an object"
	}
	return value.Raw
}

// idPath is the source's ids setting, taken apart at the array of rows: data.#.id has the rows data and the field id.
type idPath struct {
	whole string
	rows  []string // the keys that lead to the array
	field string   // the path within a row
	plain bool     // taking field from each row gives the same as whole, so rows can be read one by one
}

const itself = "@this"

func parseIDPath(path string) idPath {
	if path = strings.TrimPrefix(path, ".."); path == "" || path == itself { // gjson's prefix for lines of JSON
		return idPath{whole: itself, field: itself, plain: true}
	}
	p := idPath{whole: path, field: itself, plain: !strings.ContainsAny(path, `|@*?\()[]{}!`)}
	before, after, _ := strings.Cut(path, "#")
	if before = strings.TrimRight(before, ".|"); before != "" {
		p.rows = strings.Split(before, ".")
	}
	if field, ok := strings.CutPrefix(after, "."); ok {
		p.field = field
	}
	return p
}

// rowsIn returns the array of rows, if the document has it.
func (p idPath) rowsIn(document gjson.Result) gjson.Result {
	if p.rows == nil {
		return document
	}
	return document.Get(strings.Join(p.rows, "."))
}

// inLine returns the IDs in one line of NDJSON, for which id and #.id both name the field id.
func (p idPath) inLine(line gjson.Result) gjson.Result {
	if p.rows == nil && !line.IsArray() {
		return line.Get(p.field)
	}
	return line.Get(p.whole)
}
