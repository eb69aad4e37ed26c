package journal

import (
	"testing"

	"forecache/internal/redistest"
)

func TestAnAnsweredPurgeIsFinalOnEveryInstance(t *testing.T) {
	t.Parallel()
	for name, url := range map[string]func(testing.TB) redistest.Endpoint{"redis": redistest.Any, "miniredis": redistest.Mini} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := url(t).URL()
			a, b, c := join(t, url, limits{}), join(t, url, limits{}), join(t, url, limits{})
			other := b.fetch("other")
			for range 50 {
				onA, onB, onC := a.fetch("x"), b.fetch("x"), c.fetch("x")
				if got, want := a.purge("x"), (Receipt{3, 3, true}); got != want {
					t.Fatalf("receipt %+v, want %+v", got, want)
				}
				c.expect(onC, HardPurged, "on c")
				b.expect(onB, HardPurged, "on b")
				a.expect(onA, HardPurged, "on the writer")
			}
			c.expect(other.shared(), Valid, "a record with other names")
		})
	}
}
