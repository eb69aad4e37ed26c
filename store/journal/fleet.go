package journal

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"forecache/store/conn"
)

// inboxSize bounds the announcements waiting for the loop. One that does not fit is read from the log.
const inboxSize = 1024

// fleet is the loop that keeps a Journal in step with the log in Redis. It alone moves the journal along the log.
type fleet struct {
	j     *Journal
	log   redisLog
	inbox chan message
	due   chan struct{} // holds a token when an exchange is wanted
	stop  func()

	unconfirmed []*batch // guarded by Journal.mu

	// These belong to the loop.
	session  <-chan struct{} // the connection on which the last exchange succeeded
	lastKept *batch          // while what was kept is being published
	refusal  string          // the last error reply that was logged
}

func newFleet(j *Journal, c *conn.Conn) *fleet {
	return &fleet{
		j:     j,
		log:   newRedisLog(c, j.id, j.limits.logBytes),
		inbox: make(chan message, inboxSize),
		due:   make(chan struct{}, 1),
	}
}

func newMemberID() string {
	host, _ := os.Hostname() // it is only a label
	host = strings.Map(func(r rune) rune {
		if r <= ' ' || r == ';' || r > '~' {
			return '-'
		}
		return r
	}, host)
	return fmt.Sprintf("%s-%012x", host, rand.Uint64()>>16)
}

func (f *fleet) start() {
	ctx, cancel := context.WithCancel(context.Background())
	stopAnnouncements := f.log.conn.Subscribe(f.log.announcements(), f.onAnnouncement, f.wake)
	stopConfirmations := f.log.conn.Subscribe(f.log.confirmations(f.j.id), f.onConfirmation, f.wake)
	f.sync(ctx)
	var loop sync.WaitGroup
	loop.Go(func() { f.run(ctx) })
	f.stop = sync.OnceFunc(func() {
		cancel()
		loop.Wait()
		f.leave()
		stopAnnouncements()
		stopConfirmations()
	})
}

func (f *fleet) wake() {
	select {
	case f.due <- struct{}{}:
	default:
	}
}

func (f *fleet) run(ctx context.Context) {
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for {
		var lost <-chan struct{}
		if !f.j.trust.Load().alone {
			lost = f.session
		}
		select {
		case <-ctx.Done():
			return
		case m := <-f.inbox:
			f.follow(ctx, m)
			continue
		case <-f.due:
		case <-beat.C:
		case <-lost:
		}
		f.sync(ctx)
	}
}

func (f *fleet) onAnnouncement(payload string) {
	m, ok := parseMessage(payload)
	switch {
	case !ok: // it says only that the epoch or the members have changed
		f.wake()
	case m.member != f.j.id:
		select {
		case f.inbox <- m:
		default:
			f.wake()
		}
	}
}

// follow applies the announcements that have arrived, and confirms them.
func (f *fleet) follow(ctx context.Context, first message) {
	writers, behind := []string{first.member}, !f.applyAnnounced(first)
	for range len(f.inbox) {
		m := <-f.inbox
		behind = !f.applyAnnounced(m) || behind
		if !slices.Contains(writers, m.member) {
			writers = append(writers, m.member)
		}
	}
	if behind {
		f.sync(ctx)
	}
	f.log.confirm(ctx, writers, f.j.table.position())
}

// applyAnnounced reports whether the instance now has the entry.
func (f *fleet) applyAnnounced(m message) bool {
	f.j.mu.Lock()
	defer f.j.mu.Unlock()
	at := f.j.table.position()
	if m.at.epoch == at.epoch && m.at.offset == at.offset && m.entry != "" {
		entry := []byte(m.entry)
		f.j.apply(decode(entry), at.offset+sizeInLog(entry))
		return true
	}
	return m.at.epoch == at.epoch && m.at.offset < at.offset
}

func (f *fleet) onConfirmation(payload string) {
	m, ok := parseMessage(payload)
	if !ok {
		return
	}
	f.j.mu.Lock()
	defer f.j.mu.Unlock()
	for _, b := range f.unconfirmed {
		b.confirm(m.member, m.at)
	}
	if len(f.j.queue) > 0 && f.j.queue[0].sent {
		f.j.queue[0].early = append(f.j.queue[0].early, m)
	}
}

// leave publishes what it still can, and takes the instance off the member list.
func (f *fleet) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), confirmWithin)
	defer cancel()
	for f.catchUp(ctx) == nil && f.next() != nil {
		continue
	}

	// Once it is off the list nobody waits for it, so it must stop trusting its records first.
	f.j.mu.Lock()
	at := f.j.table.position()
	f.j.cutOff(time.Time{})
	f.j.restart(0, 0)
	unpublished := f.j.table.position().keeping || len(f.j.keptNotes) > 0
	f.j.mu.Unlock()

	if unpublished {
		// It stays on the list, so that the others see it lapse.
		f.j.log.Warn("stopping with purges that Redis never got; others may serve those entries until they expire")
		return
	}
	_, _ = f.log.exchange(ctx, leave, at, nil) // otherwise it lapses
}

// report logs an error reply once. That Redis is down is for the connection to say.
func (f *fleet) report(err error) {
	switch {
	case err == nil && f.refusal != "":
		f.refusal = ""
		f.j.log.Info("the journal works again")
	case err != nil && !errors.Is(err, conn.ErrUnavailable) && f.refusal == "":
		f.refusal = err.Error()
		f.j.log.Warn("redis refuses the journal; this instance shares no records or purges until that ends",
			zap.Error(err))
	}
}
