package source

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestFilesAsUsersSaveThem(t *testing.T) {
	for text, want := range map[string]string{
		"1\ncafé\n":                            "1|café",
		"\uFEFF1\r\n\r\n café \r\n":            "1|café",
		"\uFEFF1\n\uFEFF2":                     "1|2",
		"1\rcafé":                              "1|café",
		"# the IDs, by hand\n#1\na b\n":        "#1|a b",
		"\xff\xfe1\x00\r\x00\n\x00\xe9\x00":    "1|é",
		"1\r\ncaf\xe9\r\n":                     "2: the line is not UTF-8",
		"1\x00\n\x002\x00":                     "1: the line is not UTF-8",
		"1\n\n2,Widget\n":                      `3: "2,Widget" has a separator`,
		"\"1\"\n":                              `1: "\"1\"" has a separator or a quote`,
		"9.0072E+15\n":                         `1: "9.0072E+15" is a number that a spreadsheet has rounded`,
		"1\n" + strings.Repeat("x", maxLine+1): "2: the line is longer",
	} {
		var ids []string
		if err := readLines(iotest.OneByteReader(strings.NewReader(text)), collect(&ids)); err != nil {
			if !strings.HasPrefix(err.Error(), want) {
				t.Errorf("%.40q: got the error %v, want %s", text, err, want)
			}
		} else if got := strings.Join(ids, "|"); got != want {
			t.Errorf("%.40q: got %s, want %s", text, got, want)
		}
	}
}

func TestAFileThatChangesUnderTheReaderIsNoListing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ids.txt")
	if err := os.WriteFile(path, []byte("1\n2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := readFile(path, func(string) error { return os.Truncate(path, 2) })
	if err == nil || !strings.Contains(err.Error(), "changed while") {
		t.Errorf("got %v", err)
	}
}

func FuzzFile(f *testing.F) {
	f.Add("\uFEFF1\r\n\r\n café \r# a note\n")
	f.Add("\xff\xfe1\x00\r\x00\n\x00")
	f.Fuzz(func(t *testing.T, text string) {
		var whole, trickled []string
		err := readLines(strings.NewReader(text), collect(&whole))
		trickledErr := readLines(iotest.OneByteReader(strings.NewReader(text)), collect(&trickled))
		if (err == nil) != (trickledErr == nil) || !slices.Equal(whole, trickled) {
			t.Fatalf("read whole: %q, %v; a byte at a time: %q, %v", whole, err, trickled, trickledErr)
		}
		if slices.ContainsFunc(whole, func(id string) bool { return id == "" || strings.ContainsAny(id, "\r\n") }) {
			t.Fatalf("one of %q is not an ID", whole)
		}
	})
}
