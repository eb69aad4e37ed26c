package journal

import (
	"context"
	_ "embed" // for the script
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"forecache/store/conn"
)

const (
	// entryOverhead is about what Redis spends on a field of a hash. It counts towards offsets, and so towards the
	// log's bound.
	entryOverhead = 96
	// pageBytes bounds how long one read holds Redis up, and keeps it under the 8,000 values that Lua can unpack.
	pageBytes = 256 << 10
	// announceBytes is the largest entry that travels in its own announcement, and saves each follower a read.
	announceBytes = 4 << 10
)

//go:embed log.lua
var logSource string

// action is what an exchange does besides reading.
type action string

const (
	readOnly action = "read"
	attend   action = "attend" // sign the member list, and append
	rejoin   action = "rejoin" // the same, for the first time on a new connection
	leave    action = "leave"
)

// redisLog is the log in Redis, as one member calls it.
type redisLog struct {
	conn     *conn.Conn
	script   *redis.Script
	member   string
	logBytes uint64
}

func newRedisLog(c *conn.Conn, member string, logBytes uint64) redisLog {
	// Each fleet has a script of its own, so that it sees for itself when a server is new.
	script := redis.NewScript(fmt.Sprintf("%s-- %x", logSource, c.Key()))
	return redisLog{conn: c, script: script, member: member, logBytes: logBytes}
}

// page is the log's answer to an exchange.
type page struct {
	start   Position // of the first entry: the position asked for, or else the oldest that the log has
	entries [][]byte
	atHead  bool // and so the exchange has signed the list and appended
	age     time.Duration
	members []Member
}

func (p page) follows(at Position) bool {
	return p.start.epoch == at.epoch && p.start.offset == at.offset
}

func sizeInLog(entry []byte) uint64 { return uint64(len(entry)) + entryOverhead }

func (l redisLog) key() string { return l.conn.Key("journal") }

// announcements is the channel on which every entry is announced.
func (l redisLog) announcements() string { return l.conn.Key("journal") }

// confirmations is the channel on which a member hears who has applied its entries.
func (l redisLog) confirmations(member string) string { return l.conn.Key("journal", member) }

func (l redisLog) read(ctx context.Context, from Position) (page, error) {
	return l.exchange(ctx, readOnly, from, nil)
}

func (l redisLog) exchange(ctx context.Context, act action, from Position, entry []byte) (page, error) {
	keys := []string{l.key()}
	args := []any{
		string(act), l.member, from.epoch, from.offset, entry, newEpoch(), l.announcements(), lostNotes().appendTo(nil),
		l.logBytes, pageBytes, entryOverhead, memberFor.Milliseconds(), announceBytes,
	}
	var reply []string
	err := l.conn.DoWithin(ctx, l.conn.Timeout(), func(ctx context.Context, client redis.UniversalClient) (err error) {
		reply, err = l.script.EvalSha(ctx, client, keys, args...).StringSlice()
		if errors.Is(err, redis.ErrNoScript) || redis.HasErrorPrefix(err, "NOSCRIPT") {
			reply, err = l.script.Eval(ctx, client, keys, append(args, "first run")...).StringSlice()
		}
		return err
	})
	if err != nil {
		return page{}, err
	}
	return l.parsePage(reply)
}

func (l redisLog) parsePage(reply []string) (page, error) {
	const fields = 5
	if len(reply) < fields {
		return page{}, errors.New("the journal's script gave a short reply")
	}
	start, startErr := parsePosition(reply[0], reply[1])
	age, ageErr := strconv.ParseInt(reply[3], 10, 64)
	if err := errors.Join(startErr, ageErr); err != nil {
		return page{}, fmt.Errorf("the journal in Redis is damaged; delete the key %s: %w", l.key(), err)
	}
	p := page{start: start, atHead: reply[2] == "1", age: time.Duration(age) * time.Millisecond}
	for member := range strings.SplitSeq(reply[4], ";") {
		if parts := strings.Fields(member); len(parts) > 1 {
			applied, _ := strconv.ParseUint(parts[1], 10, 64) // zero confirms nothing
			p.members = append(p.members, Member{ID: parts[0], Self: parts[0] == l.member, applied: applied})
		}
	}
	for _, entry := range reply[fields:] {
		p.entries = append(p.entries, []byte(entry))
	}
	return p, nil
}

func parsePosition(epoch, offset string) (p Position, err error) {
	if p.epoch, err = strconv.ParseUint(epoch, 10, 64); err == nil {
		p.offset, err = strconv.ParseUint(offset, 10, 64)
	}
	return p, err
}

// message is an announcement, "writer epoch offset entry", or a confirmation, "follower epoch offset ".
type message struct {
	member string
	at     Position
	entry  string // empty if it is too large to announce
}

func parseMessage(payload string) (message, bool) {
	parts := strings.SplitN(payload, " ", 4)
	if len(parts) < 4 {
		return message{}, false
	}
	at, err := parsePosition(parts[1], parts[2])
	return message{member: parts[0], at: at, entry: parts[3]}, err == nil
}

// confirm tells writers how far this member has got. If that fails, its next heartbeat tells them.
func (l redisLog) confirm(ctx context.Context, writers []string, at Position) {
	payload := fmt.Sprintf("%s %d %d ", l.member, at.epoch, at.offset)
	_ = l.conn.DoWithin(ctx, l.conn.Timeout(), func(ctx context.Context, client redis.UniversalClient) error {
		pipe := client.Pipeline()
		for _, writer := range writers {
			pipe.Publish(ctx, l.confirmations(writer), payload)
		}
		_, err := pipe.Exec(ctx)
		return err
	})
}
