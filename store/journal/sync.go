package journal

import (
	"context"
	"slices"
	"time"
)

// sync ends with the instance caught up and its oldest batch published, or else cut off.
func (f *fleet) sync(ctx context.Context) {
	err := f.catchUp(ctx)
	failed, connected := time.Now(), !f.j.trust.Load().alone
	if err != nil && connected {
		// The call may have timed out only because this process was paused. To be cut off is to serve records that
		// others may have purged, so that takes a second failure, of an attempt begun after the first.
		f.log.conn.Retried(ctx)
		err = f.catchUp(ctx)
	}
	if ctx.Err() != nil {
		return
	}
	f.report(err)
	if err != nil && connected {
		f.j.log.Debug("cut off from the journal")
		f.j.mu.Lock()
		defer f.j.mu.Unlock()
		if f.lastKept = nil; f.session == nil {
			failed = time.Time{} // it never was a member, so nobody will see it lapse
		}
		f.j.cutOff(failed)
	}
}

// catchUp reads pages until one reaches the head. The log appends the batch only with that one, so a batch is never
// published without being applied here.
func (f *fleet) catchUp(ctx context.Context) error {
	for {
		var entry []byte
		b := f.next()
		if b != nil {
			entry = b.data
		}
		act, session := attend, f.log.conn.Down()
		if session != f.session {
			act = rejoin
		}
		sent := time.Now()
		p, err := f.log.exchange(ctx, act, f.j.table.position(), entry)
		if err != nil {
			return err
		}
		f.session = session
		f.absorb(p, b, sent)
		if p.atHead {
			return nil
		}
	}
}

// next returns the batch to send, if there is one.
func (f *fleet) next() *batch {
	f.j.mu.Lock()
	defer f.j.mu.Unlock()
	if len(f.j.queue) == 0 {
		return nil
	}
	f.j.queue[0].sent = true
	return f.j.queue[0]
}

func (f *fleet) absorb(p page, b *batch, sent time.Time) {
	j := f.j
	j.mu.Lock()
	defer j.mu.Unlock()
	if !p.follows(j.table.position()) {
		j.restart(p.start.epoch, p.start.offset)
	}
	for _, entry := range p.entries {
		j.apply(decode(entry), j.table.position().offset+sizeInLog(entry))
	}
	if !p.atHead {
		return
	}

	j.members = p.members
	f.unconfirmed = slices.DeleteFunc(f.unconfirmed, func(waiting *batch) bool {
		waiting.review(p.start.epoch, p.members)
		return len(waiting.awaited) == 0 || sent.After(waiting.latest)
	})
	if b != nil {
		f.published(b, p)
	}
	if j.trust.Load().alone {
		f.lastKept = j.enqueueKept()
	} else if b != nil && b == f.lastKept {
		f.lastKept = nil
		j.table.dropKept()
	}
	j.setTrust(trust{synced: f.lastKept == nil, until: sent.Add(trustFor)})
	if len(j.queue) > 0 {
		f.wake()
	}
}

// published takes a batch off the queue, and starts its wait for the members that were listed when it was appended.
// One that joins later reads it before it trusts anything.
func (f *fleet) published(b *batch, p page) {
	f.j.queue = slices.Delete(f.j.queue, 0, 1)
	now := time.Now()
	b.data, b.end = nil, f.j.table.position()
	b.earliest, b.latest = now.Add(confirmWithin-p.age), now.Add(confirmWithin)
	b.receipt = Receipt{Instances: len(p.members), Published: true}
	for _, m := range p.members {
		b.awaited = append(b.awaited, m.ID)
	}
	b.confirm(f.j.id, b.end)
	for _, m := range b.early {
		b.confirm(m.member, m.at)
	}
	f.unconfirmed = append(f.unconfirmed, b)
	close(b.applied)
}
