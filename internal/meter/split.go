package meter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"forecache/policy"
)

// These bound a splitFinder at under 1 MiB, whatever clients send.
const (
	rememberedURLs    = 256
	rememberedHeaders = 32
	suspectedHeaders  = 8
	longestHeaderName = 64
)

// Split names a request header that has made a URL miss although it had just been stored.
type Split struct {
	Header  string `json:"header"`
	Misses  uint64 `json:"misses"` // at least
	Meaning string `json:"meaning"`
	Advice  string `json:"advice"`
}

// splitFinder compares each cold miss with the last one for the same URL and caller, and blames the headers that
// differ. It keeps hashes of values, never the values.
type splitFinder struct {
	mu       sync.Mutex
	last     []sighting // indexed by the subject's hash; a newcomer takes the place
	suspects []suspect
}

// sighting is a key that has been stored.
type sighting struct {
	subject uint64 // all of the key but the headers
	lines   []line
}

type line struct {
	header string
	value  uint64
}

func sightingOf(plan *policy.Plan) sighting {
	var caller policy.Caller
	if plan.Sharing == policy.PerCaller {
		caller = plan.Caller()
	}
	s := sighting{subject: hashOf(plan.Request.Target, string(caller[:]), string(plan.Request.Body))}
	for _, h := range plan.KeyedHeaders() {
		if len(s.lines) < rememberedHeaders && len(h.Name) <= longestHeaderName && !policy.IsCredential(h.Name) {
			s.lines = append(s.lines, line{strings.Clone(h.Name), hashOf(h.Value)})
		}
	}
	return s
}

// differences names the headers that only one of two sightings of a subject has, or that have other values.
func (s sighting) differences(other sighting) []string {
	if s.subject != other.subject {
		return nil
	}
	var headers []string
	for _, l := range slices.Concat(s.lines, other.lines) {
		if !slices.Contains(s.lines, l) || !slices.Contains(other.lines, l) {
			headers = append(headers, l.header)
		}
	}
	slices.Sort(headers)
	return slices.Compact(headers)
}

type suspect struct {
	header string
	misses uint64
	// weight decides who gives way in a full list. A newcomer inherits it from the one it replaces, so made-up
	// names push each other out and not the header that keeps coming back (the Space-Saving algorithm).
	weight uint64
}

// missed records a cold miss. Of the headers that it blames, it returns the one that has caused the most misses, or
// the zero Split.
func (s *splitFinder) missed(plan *policy.Plan) Split {
	now := sightingOf(plan)
	s.mu.Lock()
	defer s.mu.Unlock()
	slot := s.slot(now)
	var worst suspect
	for _, header := range now.differences(*slot) {
		if blamed := s.blame(header); blamed.misses > worst.misses {
			worst = blamed
		}
	}
	if *slot = now; worst.misses == 0 {
		return Split{}
	}
	return worst.split()
}

// differences compares a request with the last one that was stored for its URL and caller, if that is remembered.
func (s *splitFinder) differences(plan *policy.Plan) []string {
	now := sightingOf(plan)
	s.mu.Lock()
	defer s.mu.Unlock()
	return now.differences(*s.slot(now))
}

func (s *splitFinder) slot(of sighting) *sighting {
	if s.last == nil {
		s.last = make([]sighting, rememberedURLs)
	}
	return &s.last[of.subject%rememberedURLs]
}

func (s *splitFinder) blame(header string) suspect {
	i := slices.IndexFunc(s.suspects, func(c suspect) bool { return c.header == header })
	if i < 0 {
		newcomer := suspect{header: header}
		if len(s.suspects) == suspectedHeaders {
			lightest := slices.MinFunc(s.suspects, func(a, b suspect) int { return cmp.Compare(a.weight, b.weight) })
			s.suspects = slices.DeleteFunc(s.suspects, func(c suspect) bool { return c == lightest })
			newcomer.weight = lightest.weight
		}
		i, s.suspects = len(s.suspects), append(s.suspects, newcomer)
	}
	s.suspects[i].misses++
	s.suspects[i].weight++
	return s.suspects[i]
}

// list returns the suspects, the one that has caused the most misses first.
func (s *splitFinder) list() []Split {
	s.mu.Lock()
	defer s.mu.Unlock()
	splits := make([]Split, len(s.suspects))
	for i, c := range s.suspects {
		splits[i] = c.split()
	}
	slices.SortStableFunc(splits, func(a, b Split) int { return cmp.Compare(b.Misses, a.Misses) })
	return splits
}

func (c suspect) split() Split {
	return Split{
		Header:  c.header,
		Misses:  c.misses,
		Meaning: fmt.Sprintf("Requests for one URL differ in %s, and each value gets an entry of its own.", c.header),
		Advice:  fmt.Sprintf("If the answer does not depend on it, add %s to key.headers.ignore.", c.header),
	}
}

func hashOf(parts ...string) uint64 {
	digest := xxhash.New()
	for _, part := range parts {
		_, _ = digest.WriteString(part) // a digest never fails
		_, _ = digest.WriteString("\n")
	}
	return digest.Sum64()
}
