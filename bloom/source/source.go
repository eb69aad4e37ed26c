// Package source reads the list of real IDs from an API or a file. A reading either gives every ID or fails: whatever
// suggests that the source has more than was read is an error, since the guard would call the rest missing.
package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"forecache/policy"
)

// extent is how much of a source is read.
type extent struct{ pages, ids int }

const (
	// maxIDs is the longest listing that is read. It ends one that never would.
	maxIDs = 200_000_000

	samplePages = 2
	sampleIDs   = 100_000
)

var (
	errEmpty      = errors.New("the source lists no IDs")
	errTooManyIDs = fmt.Errorf("the source lists more than %d IDs", maxIDs)
)

// Source is the source of one route's guard.
type Source struct {
	route     *policy.Route
	settings  *policy.IDSource
	transport http.RoundTripper
}

// New returns the route's source. The transport leads to the route's origin, and takes URLs that have no host.
func New(route *policy.Route, transport http.RoundTripper) *Source {
	return &Source{route: route, settings: route.Guard.Source, transport: transport}
}

// Summary describes a reading.
type Summary struct {
	IDs   int
	Pages int // those with rows; a file is one
}

// Paged reports whether rows that moved during the reading could have been skipped.
func (s Summary) Paged() bool { return s.Pages > 1 }

// Read calls each for every ID, in the source's order. The string is valid only during the call. After an error the IDs
// are not the whole list.
func (s *Source) Read(ctx context.Context, each func(id string)) (Summary, error) {
	return s.read(ctx, extent{maxPages, maxIDs}, each)
}

// Sample reads the first IDs, enough to show that the settings fit the source, and reports whether that was all.
func (s *Source) Sample(ctx context.Context) (summary Summary, whole bool, err error) {
	summary, err = s.read(ctx, extent{samplePages, sampleIDs}, func(string) {})
	if errors.Is(err, errTooManyPages) || errors.Is(err, errTooManyIDs) {
		return summary, false, nil
	}
	return summary, err == nil, err
}

func (s *Source) read(ctx context.Context, limit extent, each func(string)) (summary Summary, err error) {
	emit := func(id string) error {
		if summary.IDs == limit.ids {
			return errTooManyIDs
		}
		summary.IDs++
		each(id)
		if summary.IDs%1024 == 0 {
			return ctx.Err()
		}
		return nil
	}
	if s.settings.File != "" {
		summary.Pages, err = 1, readFile(s.settings.File, emit)
	} else {
		summary.Pages, err = s.readPages(ctx, limit.pages, emit)
	}
	if err == nil && summary.IDs == 0 {
		err = errEmpty
	}
	return summary, err
}

// Fingerprint is equal for routes whose sources give the same list. It shows none of the settings.
func Fingerprint(route *policy.Route) string {
	settings := *route.Guard.Source
	settings.Every = 0
	hash := sha256.New()
	if settings.File == "" { // instances may keep one file in different places; its content is compared instead
		_ = json.NewEncoder(hash).Encode(settings) // a hash takes every write
		fmt.Fprintln(hash, route.Origin.URLs, route.Origin.Host, route.OriginTarget(settings.URL))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
