package policy

import (
	"iter"
	"strings"
)

// AppendLine renders one field. The value must have come through an HTTP parser, and so hold no line break.
func AppendLine(b []byte, name, value string) []byte {
	return append(append(append(append(b, name...), ": "...), value...), "\r\n"...)
}

// Lines yields the name and value of each rendered line.
func Lines(lines string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for lines != "" {
			var line string
			line, lines, _ = strings.Cut(lines, "\r\n")
			if name, value, _ := strings.Cut(line, ": "); !yield(name, value) {
				return
			}
		}
	}
}
