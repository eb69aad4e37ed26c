package demo

import (
	_ "embed" // for Config
	"fmt"
)

// Config is a forecache.yaml for the sample API. It names no origin.
//
//go:embed forecache.yaml
var Config string

// Step is a shell command that shows one thing the cache does.
type Step struct {
	Title   string
	Command string
	Shows   string // text that its output has
}

// Tour returns steps to run in order against a new proxy at the URL.
func Tour(proxy string) []Step {
	const status = " | grep -i ^cache-status"
	steps := []Step{
		{"A miss: the API takes its time", "curl -i %s/products/1", "fwd=uri-miss"},
		{"A hit: the same answer at once", "curl -i %s/products/1", "hit"},
		{
			"A stampede: 20 requests together, one call to the API",
			"curl -iZ --parallel-immediate --no-progress-meter '%s/report#[1-20]'" + status + " | sort | uniq -c",
			"collapsed",
		},
		{
			"An early refresh: a hot entry is renewed before it expires, so only the first request waits",
			"for i in $(seq 20); do curl -si %s/rates/eur" + status + "; sleep 0.2; done",
			"detail=early-refresh",
		},
		{"A refused ID: the API is not asked", "curl -i %s/products/424242", "detail=unknown-id"},
		{
			"A write: the next read has the new price, and is a hit",
			`curl -X PUT -d '{"name":"Copper kettle","price":99}' %[1]s/products/1; curl -i %[1]s/products/1`,
			`"price":99`,
		},
	}
	for i := range steps {
		steps[i].Command = fmt.Sprintf(steps[i].Command, proxy)
	}
	return steps
}
