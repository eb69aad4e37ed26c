package store

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"forecache/policy"
	"forecache/store/conn"
)

// Ending says how a fetch ended, to those who waited for it.
type Ending struct {
	Kind   EndingKind
	Reason policy.Reason // why it is Unshareable or Failed
}

// EndingKind says what waiters do next.
type EndingKind uint8

// The ways in which a fetch ends.
const (
	Stored      EndingKind = iota // look again
	Unshareable                   // each fetch for yourself, at once
	Failed                        // make do with a stale copy or an error

	endingKinds = iota
)

// notice is the message that a lease's owner publishes when it ends.
type notice struct {
	slot   slot
	owner  string
	ending Ending
}

// String gives the reason by its token, which is the same in every release.
func (n notice) String() string {
	return fmt.Sprintf("%s %d %s %s", n.owner, n.ending.Kind, n.ending.Reason, n.slot.record)
}

func parseNotice(message string) (notice, bool) {
	words := strings.SplitN(message, " ", 4)
	if len(words) != 4 || len(words[1]) != 1 || words[1][0]-'0' >= endingKinds {
		return notice{}, false
	}
	ending := Ending{EndingKind(words[1][0] - '0'), policy.ParseReason(words[2])}
	return notice{slotOf(words[3]), words[0], ending}, true
}

// listeners hands the notices on the fleet's one channel to those who wait for them.
type listeners struct {
	conn        *conn.Conn
	channel     string
	unsubscribe func()

	mu      sync.Mutex
	waiting map[slot]map[*listener]struct{}
}

type listener struct {
	all     *listeners
	slot    slot
	notices chan notice
}

func newListeners(c *conn.Conn) *listeners {
	ls := &listeners{conn: c, waiting: map[slot]map[*listener]struct{}{}}
	if c != nil {
		ls.channel = c.Key("endings")
	}
	ls.unsubscribe = c.Subscribe(ls.channel, ls.dispatch, ls.wakeAll)
	return ls
}

func (ls *listeners) listen(s slot) *listener {
	l := &listener{all: ls, slot: s, notices: make(chan notice, 1)}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.waiting[s] == nil {
		ls.waiting[s] = map[*listener]struct{}{}
	}
	ls.waiting[s][l] = struct{}{}
	return l
}

func (ls *listeners) dispatch(message string) {
	if n, ok := parseNotice(message); ok {
		ls.mu.Lock()
		defer ls.mu.Unlock()
		for l := range ls.waiting[n.slot] {
			l.tell(n)
		}
	}
}

// wakeAll has everyone ask again, since notices may have been lost.
func (ls *listeners) wakeAll() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, group := range ls.waiting {
		for l := range group {
			l.tell(notice{})
		}
	}
}

// tell may drop the notice: the one already in the channel makes the listener ask again.
func (l *listener) tell(n notice) {
	select {
	case l.notices <- n:
	default:
	}
}

// wait returns the ending of the lease in reply. If it does not learn it, it returns Stored: "look again".
func (l *listener) wait(ctx context.Context, reply claimReply) Ending {
	if reply.left < 0 {
		reply.left = leaseLength
	}
	select {
	case n := <-l.notices:
		if n.owner == string(reply.value) {
			return n.ending
		}
	case <-time.After(reply.left + time.Millisecond):
	case <-l.all.conn.Down():
	case <-ctx.Done():
	}
	return Ending{}
}

func (l *listener) close() {
	ls := l.all
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if delete(ls.waiting[l.slot], l); len(ls.waiting[l.slot]) == 0 {
		delete(ls.waiting, l.slot)
	}
}
