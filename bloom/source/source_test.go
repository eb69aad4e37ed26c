package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"forecache/policy"
)

func TestASampleStopsWithinALongFileOrPage(t *testing.T) {
	const ids = 150_000
	lines, file := strings.Repeat("7\n", ids), filepath.Join(t.TempDir(), "ids.txt")
	if err := os.WriteFile(file, []byte(lines), 0o600); err != nil {
		t.Fatal(err)
	}
	row := `"` + strings.Repeat("a", maxHeld/ids) + `",`
	origin := api{"/lines": lines, "/held": "[" + strings.Repeat("7,", ids) + "7]"}
	origin["/streamed"] = "[" + strings.Repeat(row, ids) + "7]"
	for _, from := range []policy.IDSource{{File: file}, {URL: "/lines"}, {URL: "/held"}, {URL: "/streamed"}} {
		summary, whole, err := New(routeWith(from), origin).Sample(t.Context())
		if err != nil || whole || summary.IDs != 100_000 {
			t.Errorf("%s%s: %d IDs, whole: %t, %v", from.File, from.URL, summary.IDs, whole, err)
		}
	}
}
