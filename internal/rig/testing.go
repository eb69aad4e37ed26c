package rig

import (
	"os"
	"os/exec"
	"testing"
)

// ForTest returns a rig that is closed when the test ends.
func ForTest(t testing.TB) *Rig {
	t.Helper()
	r, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// Need returns the path of a program. Without it the test is skipped, or fails if CI is true.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	switch {
	case err == nil:
	case os.Getenv("CI") == "true":
		t.Fatalf("this test needs %s, and CI=true: %v", program, err)
	default:
		t.Skipf("this test needs %s: %v", program, err)
	}
	return path
}
