package probe

import "time"

// flood tells when made-up IDs come faster than the rate, and holds the tokens for such times.
type flood struct {
	rate      float64
	rationing bool
	tokens    float64
	now       time.Time // of the last advance
	second    tally
}

// tally counts what happened in one second.
type tally struct {
	began                    time.Time
	exists, missing, refused float64
}

// demand estimates how many requests were for IDs that do not exist, taking the probes for a sample of the refused.
// Misses alone would not do: rationing holds them at the rate for as long as the flood lasts.
func (t tally) demand() float64 {
	return t.missing + t.refused*(t.missing+1)/(t.missing+t.exists+1)
}

func (f *flood) advance(now time.Time) {
	if now.Before(f.now) { // callers read the clock before they take the lock
		return
	}
	f.earn(now.Sub(f.now).Seconds() * f.rate)
	f.now = now
	if elapsed := now.Sub(f.second.began); elapsed >= time.Second {
		f.rationing = f.rationing && f.second.demand() >= f.rate*elapsed.Truncate(time.Second).Seconds()
		f.second = tally{began: now}
	}
}

// record counts a finding, and reports whether rationing begins with it.
func (f *flood) record(finding Finding, now time.Time) (began bool) {
	switch finding {
	case Exists:
		f.second.exists++
		f.earn(1)
	case Missing:
		f.second.missing++
	}
	if f.rationing || f.second.missing <= f.rate {
		return false
	}
	f.rationing, f.tokens, f.second.began = true, f.reserve(), now
	return true
}

func (f *flood) earn(tokens float64) { f.tokens = min(f.tokens+tokens, f.rate+1) }

// reserve is the number of tokens that only a retry may take.
func (f *flood) reserve() float64 { return f.rate / 2 }

func (f *flood) hasSpareToken() bool { return f.tokens >= f.reserve()+1 }

func (f *flood) takeToken() bool {
	if !f.rationing {
		return true
	}
	if f.tokens < 1 {
		return false
	}
	f.tokens--
	return true
}

func (f *flood) untilToken() time.Duration {
	return time.Duration((1-f.tokens)/f.rate*float64(time.Second)) + time.Microsecond
}
