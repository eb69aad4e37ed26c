package meter

import "forecache/policy"

// timing is a number of events and the time that they took together.
type timing struct {
	count   uint64
	seconds float64
}

func (t timing) plus(u timing) timing { return timing{t.count + u.count, t.seconds + u.seconds} }

// since stops at zero: a request that ends on a route just as a reload removes it can be seen once and then lost.
func (t timing) since(u timing) timing {
	return timing{t.count - min(t.count, u.count), max(t.seconds-u.seconds, 0)}
}

// meanMillis is nil if there were no events.
func (t timing) meanMillis() *float64 {
	if t.count == 0 {
		return nil
	}
	return new(1000 * t.seconds / float64(t.count))
}

// totals are the figures that add up across routes and subtract across time.
type totals struct {
	answers [policy.Results]timing
	origin  timing
}

func (t *totals) add(c *counts) {
	for i := range t.answers {
		t.answers[i] = t.answers[i].plus(c.answers[i].time.timing())
	}
	t.origin = t.origin.plus(c.originTime.timing())
}

func (t totals) since(earlier totals) totals {
	for i := range t.answers {
		t.answers[i] = t.answers[i].since(earlier.answers[i])
	}
	t.origin = t.origin.since(earlier.origin)
	return t
}

// Traffic sums up the requests of one route or of all, in one second or since the start.
type Traffic struct {
	Requests    uint64            `json:"requests"`
	Outcomes    map[string]uint64 `json:"outcomes"` // those that occurred
	Hits        uint64            `json:"hits"`     // hit and stale
	Reads       uint64            `json:"reads"`    // Hits, miss, collapsed and pass
	OriginCalls uint64            `json:"origin_calls"`

	// The mean times are absent where there was nothing to time.
	HitMillis    *float64 `json:"hit_ms,omitempty"`
	ReadMillis   *float64 `json:"read_ms,omitempty"`
	OriginMillis *float64 `json:"origin_ms,omitempty"`
}

func (t totals) traffic() Traffic {
	hits := t.answers[policy.Hit].plus(t.answers[policy.Stale])
	reads := hits.plus(t.answers[policy.Miss]).plus(t.answers[policy.Collapsed]).plus(t.answers[policy.Pass])
	traffic := Traffic{
		Outcomes: map[string]uint64{}, Hits: hits.count, Reads: reads.count, OriginCalls: t.origin.count,
		HitMillis: hits.meanMillis(), ReadMillis: reads.meanMillis(), OriginMillis: t.origin.meanMillis(),
	}
	for result, answers := range t.answers {
		if answers.count > 0 {
			traffic.Requests += answers.count
			traffic.Outcomes[policy.Result(result).String()] = answers.count
		}
	}
	return traffic
}
