package journal

import (
	"context"
	"iter"
	"slices"
	"time"
)

// batchBytes is the size at which an entry in the log takes no more items.
const batchBytes = 64 << 10

// Receipt says how far an entry got.
type Receipt struct {
	Instances int  // in the fleet, this one included
	Confirmed int  // of those, how many are known to have applied the entry
	Published bool // false if Redis was away: the entry is applied here, and kept until Redis is back
}

// Complete reports whether Redis and every instance have confirmed.
func (r Receipt) Complete() bool { return r.Published && r.Confirmed == r.Instances }

// batch is the items of every Append that arrived during one round trip. They become one entry in the log.
type batch struct {
	data  []byte
	sent  bool      // it takes no more items
	early []message // confirmations that overtook the reply which says where it ends

	applied   chan struct{} // closed when this instance has applied it, published or not; the rest is then set
	confirmed chan struct{} // closed when nobody is awaited
	end       Position
	awaited   []string  // members, by ID
	receipt   Receipt   // guarded by Journal.mu
	earliest  time.Time // members of the epoch before are in no list, and can only be outwaited
	latest    time.Time
}

// Append adds an entry, and returns when it is final: when no instance that can reach Redis will go on to answer a
// new request as if it had not happened. Call it after the origin has applied the write.
//
// ctx can end the wait for other instances, but never stops the entry from being applied and published.
func (j *Journal) Append(ctx context.Context, e Entry) Receipt {
	b, receipt, earliest := j.submit(e)
	if b != nil {
		j.fleet.wake()
		<-b.applied
		waitUntil(ctx, b.latest, b.confirmed)
		j.mu.Lock()
		receipt, earliest = b.receipt, b.earliest
		j.mu.Unlock()
	}
	// A purge that is kept can only be late. A kept ID is called missing by any instance that does not yet know that
	// something is wrong, so its write outwaits them.
	if receipt.Published || len(e.Notes) > 0 {
		waitUntil(ctx, earliest, nil)
	}
	return receipt
}

func waitUntil(ctx context.Context, deadline time.Time, sooner <-chan struct{}) {
	if wait := time.Until(deadline); wait > 0 {
		select {
		case <-sooner:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// submit queues the entry and returns its last batch, or else deals with it here and returns the outcome.
func (j *Journal) submit(e Entry) (_ *batch, _ Receipt, earliest time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case e.empty():
	case j.fleet == nil:
		j.apply(e.items, j.table.position().offset+1)
	case j.trust.Load().alone:
		j.keep(e.items)
		return nil, j.keptReceipt(), j.isolated
	default:
		j.enqueue(e.items)
		return j.queue[len(j.queue)-1], Receipt{}, time.Time{}
	}
	return nil, Receipt{Instances: len(j.members), Confirmed: len(j.members), Published: true}, time.Time{}
}

func (j *Journal) keptReceipt() Receipt { return Receipt{Instances: len(j.members), Confirmed: 1} }

// enqueue needs no bound of its own: each caller is blocked until its items have left the queue.
func (j *Journal) enqueue(items iter.Seq[item]) {
	for it := range items {
		if n := len(j.queue); n == 0 || j.queue[n-1].sent || len(j.queue[n-1].data) >= batchBytes {
			j.queue = append(j.queue, &batch{applied: make(chan struct{}), confirmed: make(chan struct{})})
		}
		last := j.queue[len(j.queue)-1]
		last.data = it.appendTo(last.data)
	}
}

// strike stops waiting for the members that match, and returns how many there were.
func (b *batch) strike(matches func(id string) bool) int {
	before := len(b.awaited)
	b.awaited = slices.DeleteFunc(b.awaited, matches)
	if before > 0 && len(b.awaited) == 0 {
		close(b.confirmed)
	}
	return before - len(b.awaited)
}

// confirm notes that a member has applied the log up to a position.
func (b *batch) confirm(member string, at Position) {
	if at.epoch == b.end.epoch && at.offset >= b.end.offset {
		b.receipt.Confirmed += b.strike(func(id string) bool { return id == member })
	}
}

// review goes by a member list, which makes up for lost confirmations and shows who has left.
func (b *batch) review(epoch uint64, members []Member) {
	if epoch != b.end.epoch {
		return
	}
	for _, m := range members {
		b.confirm(m.ID, Position{epoch: epoch, offset: m.applied})
	}
	b.receipt.Instances -= b.strike(func(id string) bool {
		return !slices.ContainsFunc(members, func(m Member) bool { return m.ID == id })
	})
}
