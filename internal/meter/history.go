package meter

import (
	"sync"
	"sync/atomic"
	"time"
)

// historySeconds is how far back the dashboard's charts go.
const historySeconds = 120

// history keeps the totals as they stood when each of the last seconds began, so that the charts are full when the
// dashboard is opened. The first event of a second records them, and so no ticker is needed: a second that nothing
// recorded had no events.
type history struct {
	second atomic.Int64 // the latest recorded, counted from the meter's start

	mu     sync.Mutex
	starts [historySeconds + 1]totals // indexed by the second, modulo the length
}

// reach is called before an event is counted. For all but one event a second it is one comparison.
func (h *history) reach(now time.Duration, m *Meter) {
	if second := int64(now / time.Second); second > h.second.Load() {
		h.record(second, m)
	}
}

func (h *history) record(second int64, m *Meter) {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := h.second.Load()
	if second <= last {
		return
	}
	h.second.Store(second) // first, so that other hits go on while the routes are summed
	now := m.totals()
	for s := max(last+1, second-historySeconds); s <= second; s++ {
		*h.at(s) = now
	}
}

func (h *history) at(second int64) *totals { return &h.starts[second%int64(len(h.starts))] }

// seconds returns the traffic of each whole second that is kept, oldest first.
func (h *history) seconds() []Traffic {
	h.mu.Lock()
	defer h.mu.Unlock()
	end := h.second.Load()
	seconds := make([]Traffic, 0, historySeconds)
	for s := max(0, end-historySeconds); s < end; s++ {
		seconds = append(seconds, h.at(s+1).since(*h.at(s)).traffic())
	}
	return seconds
}
