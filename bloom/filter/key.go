// Package filter holds the sets in which the guard remembers IDs. None of them is safe for concurrent writes.
package filter

import (
	"encoding/binary"
	"errors"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Key stands for an ID in every spelling that an origin may take for the same one. It is a hash, so it has a fixed
// size and no ID is written to Redis. Two IDs with one key cost a call to the origin, never a false 404.
type Key uint64

// KeySize is the length of an encoded Key.
const KeySize = 8

// KeyOf returns the key of a decoded ID. It disregards case, accents, space at either end, + for a space, zeros in
// front of a number, and the hyphens and braces of a UUID. It allocates nothing for an ASCII ID of up to 128 bytes.
func KeyOf(id string) Key {
	if !isASCII(id) {
		id = foldUnicode(id)
	}
	id = strings.Trim(id, " \t+")
	if digits := leadingDigits(id); digits == len(id) {
		return Key(xxhash.Sum64String(strings.TrimLeft(id, "0")))
	}
	var room [128]byte
	folded, uuid := room[:0], isUUID(id)
	for i := range len(id) {
		switch c := id[i]; {
		case 'A' <= c && c <= 'Z':
			folded = append(folded, c+'a'-'A')
		case c == '+':
			folded = append(folded, ' ')
		case !uuid || isHex(c):
			folded = append(folded, c)
		}
	}
	if uuid && leadingDigits(folded) == len(folded) {
		return KeyOf(string(folded)) // without its hyphens, this UUID is a number
	}
	return Key(xxhash.Sum64(folded))
}

// AppendListed appends the keys of an ID as the origin or its operator gave it. One with escapes in it has two, since
// some APIs keep a slug in the form that it has in a URL.
func AppendListed(keys []Key, id string) []Key {
	if strings.Contains(id, "%") {
		if decoded, err := url.PathUnescape(id); err == nil {
			keys = append(keys, KeyOf(decoded))
		}
	}
	return append(keys, KeyOf(id))
}

// Stems returns the shorter IDs that some frameworks would find in id: 7 in 7.json, 7;v=2, 7,8, 7:cancel and
// 7-red-shoes. Those that do not apply are empty.
func Stems(id string) (stems [3]string) {
	if i := strings.LastIndexByte(id, '.'); i > 0 {
		stems[0] = id[:i]
	}
	if i := strings.IndexAny(id, ".;,:@"); i > 0 && i != len(stems[0]) {
		stems[1] = id[:i]
	}
	if i := leadingDigits(id); i < len(id) && id[i] == '-' && !isUUID(id) {
		stems[2] = id[:i]
	}
	return stems
}

// foldUnicode maps together the strings that a database's usual collation would call equal.
func foldUnicode(id string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, cases.Fold().String(norm.NFKD.String(id)))
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func leadingDigits[T string | []byte](s T) int {
	n := 0
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c && c <= 'f' || 'A' <= c && c <= 'F' }

func isUUID(s string) bool {
	const shape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
	if len(s) == len(shape)+2 && s[0] == '{' && s[len(s)-1] == '}' {
		s = s[1 : len(s)-1]
	}
	if len(s) != len(shape) {
		return false
	}
	for i := range len(shape) {
		if shape[i] == '-' && s[i] != '-' || shape[i] == 'x' && !isHex(s[i]) {
			return false
		}
	}
	return true
}

// AppendKeys appends the keys in the form that ParseKeys reads.
func AppendKeys(b []byte, keys []Key) []byte {
	for _, key := range keys {
		b = binary.BigEndian.AppendUint64(b, uint64(key))
	}
	return b
}

// ParseKeys reads what AppendKeys wrote.
func ParseKeys(b []byte) ([]Key, error) {
	if len(b)%KeySize != 0 {
		return nil, errors.New("the list of keys is cut short")
	}
	keys := make([]Key, len(b)/KeySize)
	for i := range keys {
		keys[i] = Key(binary.BigEndian.Uint64(b[i*KeySize:]))
	}
	return keys, nil
}
