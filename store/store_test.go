package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"forecache/policy"
	"forecache/store/conn"
	"forecache/store/journal"
)

// open returns one instance's store, which has no Redis if url is empty.
func open(t testing.TB, url string) *Store {
	t.Helper()
	var c *conn.Conn
	if url != "" {
		var err error
		if c, err = conn.Open(conn.Options{URL: url, Timeout: 5 * time.Second}, nil); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.Close)
	}
	j := journal.Open(journal.Options{Conn: c})
	t.Cleanup(j.Close)
	s := New(1<<20, c, j)
	t.Cleanup(s.Close)
	return s
}

// answer returns a record whose fetch begins now.
func (s *Store) answer(body string) *Record {
	now := policy.At(time.Now())
	r := &Record{Status: http.StatusOK}
	r.SetBodies(NewBodies([]byte(body), true))
	r.Freshness = policy.Freshness{Requested: now, Expiry: now.Add(time.Minute), Until: now.Add(time.Hour)}
	r.Stamp.Began = s.journal.Now(context.Background())
	return r
}

func bodyOf(r *Record) string {
	if r == nil {
		return "<no record>"
	}
	return string(r.Bodies().Plain().Bytes())
}

// noise is text that does not compress.
func noise(n int) string {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return string(b)
}

func TestRecordsSurviveEncoding(t *testing.T) {
	s := open(t, "")
	rapid.Check(t, func(t *rapid.T) {
		body := strings.Repeat(rapid.StringN(1, 40, -1).Draw(t, "body"), rapid.IntRange(1, 50).Draw(t, "times"))
		r := s.answer(body)
		for _, coding := range rapid.SliceOf(rapid.SampledFrom([]policy.Coding{policy.Gzip, policy.Zstd})).Draw(t, "made") {
			s.Body(r, coding)
		}
		r.Kind, r.Public = Kind(rapid.IntRange(0, kinds-1).Draw(t, "kind")), rapid.Bool().Draw(t, "public")
		r.Reason = policy.Reason(rapid.IntRange(0, policy.Reasons-1).Draw(t, "reason"))
		r.Freshness = rapid.Make[policy.Freshness]().Draw(t, "freshness")
		r.Requested = policy.At(time.Now())
		r.Names = rapid.SliceOfN(rapid.Make[policy.Name](), 1, 9).Draw(t, "names")
		r.Vary = rapid.SliceOfN(rapid.String(), 1, 3).Draw(t, "vary")
		r.Head = NewHead(http.Header{"Etag": {`"a"`}, "Link": {"b"}, "X": {"c", ""}}, policy.HoldsLinks, http.Header{"Y": {"d"}})
		if r.Kind != Answer {
			r.SetBodies(nil)
		}

		value := r.encode()
		got, err := s.decode(value)
		if err != nil || !bytes.Equal(got.encode(), value) {
			t.Fatalf("error %v, or the record encodes differently now", err)
		}
		if r.Kind == Answer && (bodyOf(got) != body || got.Bodies().size() != r.Bodies().size()) {
			t.Fatalf("the body has become %q", bodyOf(got))
		}
		got.SetBodies(r.Bodies())
		if got.Stamp.Began = r.Stamp.Began; !reflect.DeepEqual(got, r) {
			t.Fatalf("got %+v, want %+v", got, r)
		}
		value[rapid.IntRange(0, len(value)-1).Draw(t, "damaged byte")] ^= 1
		if _, err := s.decode(value); err == nil {
			t.Fatal("a damaged value decodes")
		}
	})
}

func FuzzDecode(f *testing.F) {
	s := open(f, "")
	for _, body := range []string{"", "short", strings.Repeat("compressible ", 50)} {
		r := s.answer(body)
		s.Body(r, policy.Zstd)
		value := r.encode()
		f.Add(value[:len(value)-sumLength])
	}
	f.Fuzz(func(t *testing.T, fields []byte) {
		r, err := s.decode(binary.LittleEndian.AppendUint32(bytes.Clone(fields), checksum(fields)))
		if err == nil && len(r.Head.Withheld())+len(r.Head.Full()) != len(r.Head.lines) {
			t.Fatal("the head's sections do not add up")
		}
	})
}

func TestHeadSections(t *testing.T) {
	origin := http.Header{"Content-Type": {"a/b"}, "Etag": {`"e"`}, "Link": {"<a>"}, "X-Many": {"1", "2: 3"}}
	h := NewHead(origin, policy.HoldsLinks, http.Header{"Vary": {"v"}})
	const rest = "X-Many: 1\r\nX-Many: 2: 3\r\nVary: v\r\n"
	if h.Withheld() != "Link: <a>\r\n" || h.Full() != "Content-Type: a/b\r\n"+rest || h.NotModified() != rest {
		t.Errorf("the sections are %q, %q and %q", h.Withheld(), h.Full(), h.NotModified())
	}
	if !reflect.DeepEqual(h.Origin(), origin) {
		t.Errorf("the origin's header has become %v", h.Origin())
	}
}

func TestMemoryIsBoundedInBytes(t *testing.T) {
	s, body := open(t, ""), noise(10_000)
	for i := range 1000 {
		s.Put(strings.Repeat("k", i), s.answer(body))
	}
	s.memory.CleanUp()
	if u := s.Usage(); u.Entries*len(body) > int(u.Limit) || u.Entries < 50 {
		t.Errorf("%d records are kept in %d bytes", u.Entries, u.Limit)
	}
}

func TestALateRecordDoesNotReplaceANewerOne(t *testing.T) {
	s := open(t, "")
	late, newer := s.answer("late"), s.answer("newer")
	newer.Requested++
	s.Put("k", newer)
	s.Put("k", late)
	if got := bodyOf(s.Get([]byte("k"))); got != "newer" {
		t.Errorf("memory has the %s record", got)
	}
}
