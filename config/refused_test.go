package config

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

var update = flag.Bool("update", false, "rewrite the schema and the expected errors")

// password stands for a secret wherever the test data has one.
const password = "hunter2"

// refusal is one file of testdata/refused_*.txtar: a configuration, in which a line "#env NAME=value" sets a
// variable, followed by its errors on lines that start with "#! ".
type refusal struct {
	yaml, errors string
	env          map[string]string
}

func parseRefusal(data []byte) refusal {
	r := refusal{env: map[string]string{}}
	for line := range strings.Lines(string(data)) {
		if strings.HasPrefix(line, "#! ") {
			r.errors += line
			continue
		}
		if variable, found := strings.CutPrefix(strings.TrimSpace(line), "#env "); found {
			name, value, _ := strings.Cut(variable, "=")
			r.env[name] = value
		}
		r.yaml += line
	}
	return r
}

func refusalArchives(t testing.TB) map[string]*txtar.Archive {
	paths, _ := filepath.Glob("testdata/refused_*.txtar")
	if len(paths) == 0 {
		t.Fatal("no test data")
	}
	archives := map[string]*txtar.Archive{}
	for _, path := range paths {
		var err error
		if archives[path], err = txtar.ParseFile(path); err != nil {
			t.Fatal(err)
		}
	}
	return archives
}

func TestRefusals(t *testing.T) {
	for path, archive := range refusalArchives(t) {
		for i, file := range archive.Files {
			t.Run(file.Name, func(t *testing.T) {
				r := parseRefusal(file.Data)
				_, err := Parse(DefaultFile, []byte(r.yaml), Sources{Env: r.env})
				if err == nil {
					t.Fatalf("accepted:\n%s", r.yaml)
				}
				got := "#! " + strings.ReplaceAll(err.Error(), "\n", "\n#! ") + "\n"
				if strings.Contains(got, password) {
					t.Errorf("a secret shows:\n%s", got)
				}
				if *update {
					archive.Files[i].Data = []byte(r.yaml + got)
				} else if got != r.errors {
					t.Errorf("%s\ngot:\n%swant:\n%s", r.yaml, got, r.errors)
				}
			})
		}
		if *update {
			if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestInputPastTheLimitsIsRefused(t *testing.T) {
	merges := origin + "defaults:\n  <<:\n    - &m0 {ttl: 1s}\n"
	for i := 1; i < 7; i++ {
		merges += fmt.Sprintf("    - &m%d {<<: [%s]}\n", i, strings.Repeat(fmt.Sprintf("*m%d, ", i-1), 30))
	}
	long := origin + "defaults: {tags: [&t " + strings.Repeat("x", 1<<20) + strings.Repeat(", *t", 100) + "]}\n"
	for name, c := range map[string]struct{ yaml, want string }{
		"size":    {strings.Repeat("#\n", maxFileSize), "larger than 4 MiB"},
		"merges":  {merges, "aliases expand"},
		"aliases": {long, "aliases expand"},
		"nesting": {"origin: " + strings.Repeat("[", 50_000), "not valid YAML"},
		"Latin-1": {origin + "# caf\xe9 \n", "save the file as UTF-8"},
	} {
		_, err := Parse(DefaultFile, []byte(c.yaml), Sources{})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %.200v, want %q", name, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(readSample(f))
	for _, archive := range refusalArchives(f) {
		for _, file := range archive.Files {
			f.Add([]byte(parseRefusal(file.Data).yaml))
		}
	}
	const secret = "from-the-environment"
	env := map[string]string{"ADMIN_TOKEN": secret, "SYNC_TOKEN": secret}
	f.Fuzz(func(t *testing.T, data []byte) {
		if strings.Contains(string(data), "tls_") {
			t.Skip("a Redis URL with this option names a file to read")
		}
		settings, err := Parse(DefaultFile, data, Sources{Env: env})
		if err != nil {
			if !strings.HasPrefix(err.Error(), DefaultFile) {
				t.Errorf("the error has no place: %v", err)
			}
			if strings.Contains(err.Error(), secret) {
				t.Errorf("the error shows a variable: %v", err)
			}
			return
		}
		for _, r := range settings.Routes.All() {
			if len(r.Origin.URLs) == 0 || r.Origin.URLs[0].Host == "" || r.Origin.Timeout <= 0 || r.MaxBody <= 0 ||
				r.TTL < 0 || r.Override && r.TTL == 0 || r.Jitter >= 1 || r.Guard != nil && r.Guard.Param == "" {
				t.Errorf("accepted the route %+v", r)
			}
		}
	})
}
