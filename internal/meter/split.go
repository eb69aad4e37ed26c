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

// These bound a splitFinder at about 80 KiB, whatever clients send.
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

type sighting struct {
	subject uint64
	lines   []uint64 // a hash of each header's name and value
}

type suspect struct {
	header string
	misses uint64
	// weight decides who gives way in a full list. A newcomer inherits it from the one it replaces, so made-up
	// names push each other out and not the header that keeps coming back (the Space-Saving algorithm).
	weight uint64
}

// missed records a cold miss of a subject, which stands for all of the key but the headers. It returns the header
// that it blames and that has caused the most misses, or the zero Split.
func (s *splitFinder) missed(subject uint64, headers policy.Fields) Split {
	headers = headers[:min(len(headers), rememberedHeaders)]
	lines := make([]uint64, len(headers))
	for i, h := range headers {
		lines[i] = hashOf(h.Name, h.Value)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil {
		s.last = make([]sighting, rememberedURLs)
	}
	slot := &s.last[subject%rememberedURLs]
	before := *slot
	*slot = sighting{subject, lines}
	if before.subject != subject {
		return Split{}
	}
	var worst suspect
	for i, h := range headers {
		if len(h.Name) <= longestHeaderName && !policy.IsCredential(h.Name) && !slices.Contains(before.lines, lines[i]) {
			if blamed := s.blame(h.Name); blamed.misses > worst.misses {
				worst = blamed
			}
		}
	}
	if worst.misses == 0 {
		return Split{}
	}
	return worst.split()
}

func (s *splitFinder) blame(header string) suspect {
	i := slices.IndexFunc(s.suspects, func(c suspect) bool { return c.header == header })
	if i < 0 {
		newcomer := suspect{header: strings.Clone(header)}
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

// subjectOf stands for what a read asks for and who asks.
func subjectOf(plan *policy.Plan) uint64 {
	var caller policy.Caller
	if plan.Sharing == policy.PerCaller {
		caller = plan.Caller()
	}
	return hashOf(plan.Request.Target, string(caller[:]), string(plan.Request.Body))
}
