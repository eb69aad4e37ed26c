package proxy

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"forecache/store"
)

// The memory tier bounds the records that it holds. This file bounds the large bodies outside it: those being
// collected, and those that a slow client keeps alive after the tier has let them go. An answer for which there is no
// room is streamed from the origin, which takes none.
const (
	smallBody = 128 << 10 // bodies up to this size are bounded by the number of connections and fetches
	leastRoom = 64 << 20
	roomWait  = time.Second
)

func isLarge(r *store.Record) bool { return r.Bodies().Plain().Len() > smallBody }

// buffers is the room for bodies that are being collected.
type buffers struct {
	size int64
	room *semaphore.Weighted
}

func newBuffers(memory int64) *buffers {
	size := max(memory/4, leastRoom)
	return &buffers{size, semaphore.NewWeighted(size)}
}

// reserve may wait only if the caller has no room yet: two that each held some could wait for each other.
func (b *buffers) reserve(n int64, mayWait bool) bool {
	if b.room.TryAcquire(n) {
		return true
	}
	if !mayWait || n > b.size {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), roomWait)
	defer cancel()
	return b.room.Acquire(ctx, n) == nil
}

func (b *buffers) free(n int64) { b.room.Release(n) }

// deliveries counts the large records that are being sent, each once however many clients are reading it. With the
// memory tier and the buffers, its room must leave the collector some of twice the memory setting.
type deliveries struct {
	mu      sync.Mutex
	room    int64
	sending map[*store.Record]delivery
}

type delivery struct {
	readers int
	size    int64 // when it began; the record may grow by a coding
}

func newDeliveries(memory int64) *deliveries {
	return &deliveries{room: max(memory/2, leastRoom), sending: map[*store.Record]delivery{}}
}

func (d *deliveries) begin(r *store.Record) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	current := d.sending[r]
	if current.readers == 0 {
		if d.room <= 0 {
			return false
		}
		current.size = int64(r.Size())
		d.room -= current.size
	}
	current.readers++
	d.sending[r] = current
	return true
}

func (d *deliveries) end(r *store.Record) {
	d.mu.Lock()
	defer d.mu.Unlock()
	current := d.sending[r]
	if current.readers--; current.readers > 0 {
		d.sending[r] = current
		return
	}
	delete(d.sending, r)
	d.room += current.size
}
