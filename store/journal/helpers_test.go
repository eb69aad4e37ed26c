package journal

import (
	"testing"
	"time"

	"go.uber.org/goleak"

	"forecache/policy"
	"forecache/store/conn"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// instance is a journal with a connection of its own.
type instance struct {
	*Journal
	t    *testing.T
	conn *conn.Conn
}

// join opens an instance whose timeout is long enough for a loaded machine.
func join(t *testing.T, url string, l limits) instance {
	t.Helper()
	c, err := conn.Open(conn.Options{URL: url, Timeout: 5 * time.Second}, nil)
	if err != nil {
		t.Fatal(err)
	}
	j := Open(Options{Conn: c, limits: l})
	t.Cleanup(c.Close)
	t.Cleanup(j.Close)
	return instance{j, t, c}
}

func local(t *testing.T, l limits) instance { return instance{Journal: Open(Options{limits: l}), t: t} }

type record struct {
	Stamp
	names []policy.Name
}

func tags(texts ...string) (names []policy.Name) {
	for _, text := range texts {
		names = append(names, policy.TagName(text))
	}
	return names
}

func (i instance) fetch(texts ...string) *record {
	return &record{Stamp: Stamp{Began: i.Now(i.t.Context())}, names: tags(texts...)}
}

// shared returns the record as an instance would read it from Redis.
func (r *record) shared() *record {
	c := &record{names: r.names}
	encoded, _ := r.Began.AppendBinary(nil)
	if err := c.Began.UnmarshalBinary(encoded); err != nil {
		panic(err)
	}
	return c
}

func (i instance) purge(texts ...string) Receipt { return i.Append(i.t.Context(), Entry{Hard: tags(texts...)}) }

func (i instance) verdict(r *record) Verdict {
	i.Now(i.t.Context())
	return i.Check(&r.Stamp, r.names)
}

func (i instance) expect(r *record, want Verdict, what string) {
	i.t.Helper()
	if got := i.verdict(r); got != want {
		i.t.Errorf("%s: %v, want %v", what, got, want)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
