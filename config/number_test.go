package config

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func checkSeeded(t *testing.T, property func(*rapid.T)) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1") // a number always parses
	}
	rapid.Check(t, property)
}

func TestDurationsReadBackAsTheyPrint(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Range(0, int64(maxDuration)).Draw(t, "duration"))
		if got, err := duration(0).parse(want.String()); err != nil || time.Duration(got) != want {
			t.Fatalf("%s gives %d, %v", want, got, err)
		}
	})
}

func TestSizesAreExact(t *testing.T) {
	units := map[string]int64{"B": 1, "kB": 1000, "MB": 1000_000, "KiB": 1024, "MiB": 1 << 20, "Gi": 1 << 30}
	checkSeeded(t, func(t *rapid.T) {
		n := rapid.Int64Range(1, 16_000).Draw(t, "number")
		for unit, scale := range units {
			if got, err := size(0).parse(fmt.Sprint(n, unit)); err != nil || int64(got) != n*scale {
				t.Fatalf("%d%s gives %d, %v", n, unit, got, err)
			}
		}
	})
}
