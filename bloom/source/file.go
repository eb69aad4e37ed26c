package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine is the length of the longest URL, so no longer ID can be asked for.
const maxLine = 32 << 10

// A spreadsheet saves a long number as 1.23457E+17.
var roundedNumber = regexp.MustCompile(`^\d\.\d+[Ee]\+\d+$`)

func readFile(path string, emit func(string) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	if err := readLines(file, emit); err != nil {
		return fmt.Errorf("%s:%w", path, err)
	}
	if after, err := os.Stat(path); err != nil || !unchanged(before, after) {
		return fmt.Errorf("%s changed while it was read", path)
	}
	return nil
}

// readLines reads one ID a line. Its errors begin with the line's number.
func readLines(r io.Reader, emit func(string) error) error {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	lines.Buffer(nil, maxLine)
	lines.Split(splitLines)
	number := 1
	for ; lines.Scan(); number++ {
		id := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\uFEFF")) // files that were joined have several
		if id == "" || strings.HasPrefix(id, "# ") {
			continue
		}
		err := checkLine(id)
		if err == nil {
			err = emit(id)
		}
		if err != nil {
			return fmt.Errorf("%d: %w", number, err)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("%d: the line is longer than %d KiB; put one ID on each line", number, maxLine>>10)
	} else if err != nil {
		return fmt.Errorf("%d: %w", number, err)
	}
	return nil
}

// checkLine refuses a line that is probably not the ID itself. Taken as it stands, it would leave the real ID unknown.
func checkLine(id string) error {
	switch {
	case strings.ContainsAny(id, "\x00\uFFFD"):
		return errors.New("the line is not UTF-8; save the file as UTF-8")
	case strings.ContainsAny(id, ",;\t\"") || id[0] == '\'':
		return fmt.Errorf("%.40q has a separator or a quote in it; put one bare ID on each line", id)
	case strings.Contains(id, "+") && roundedNumber.MatchString(id):
		return fmt.Errorf("%q is a number that a spreadsheet has rounded; save the column as text", id)
	}
	return nil
}

// splitLines ends a line at LF, CRLF or CR.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	switch i := bytes.IndexAny(data, "\r\n"); {
	case i < 0:
		return bufio.ScanLines(data, atEOF)
	case bytes.HasPrefix(data[i:], []byte("\r\n")):
		return i + 2, data[:i], nil
	case data[i] == '\r' && i == len(data)-1 && !atEOF:
		return 0, nil, nil
	default:
		return i + 1, data[:i], nil
	}
}

func unchanged(a, b os.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// FileWatch tells when a file's content changes.
type FileWatch struct {
	Path string
	seen os.FileInfo
}

// Touched reports whether the file may have changed since the last call of Sum. It does not read the file.
func (w *FileWatch) Touched() bool {
	info, err := os.Stat(w.Path)
	if err != nil || w.seen == nil {
		return (err != nil) != (w.seen == nil)
	}
	return !unchanged(w.seen, info)
}

// Sum returns a checksum of the file's content, or zero if it cannot be read.
func (w *FileWatch) Sum() uint64 {
	w.seen, _ = os.Stat(w.Path) // nil if it fails
	file, err := os.Open(w.Path)
	if err != nil {
		return 0
	}
	defer file.Close()
	hash := xxhash.New()
	if _, err := io.Copy(hash, file); err != nil {
		return 0
	}
	return hash.Sum64()
}
