// Package outbox is the write-behind queue, which a fleet shares in Redis.
//
// Writes stand in lines, one for each path. An instance claims a line, delivers its first write, and only then
// lets the write go. So each write is delivered at least once, a line keeps its order, and a write that keeps
// failing holds up no other line. A claim that is not renewed lapses, and another instance takes over.
package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"forecache/policy"
	"forecache/store/conn"
)

// The limits on what is queued. Dead letters count until they are dropped.
const (
	DefaultMaxWrites = 100_000
	DefaultMaxBytes  = 256 << 20
	MaxBody          = 1 << 20

	maxListedPath = 512
)

// Refusal is a reason not to queue a write. Its text holds no address or secret, so a client may be told.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Every Refusal.
const (
	ErrNoRedis     Refusal = "write-behind keeps its queue in Redis, and none is configured; set redis.url"
	ErrUnreachable Refusal = "Redis, which holds the write queue, is unreachable"
	ErrRejected    Refusal = "Redis refused a command of the write queue"
	ErrRedisFull   Refusal = "Redis is out of memory; raise its maxmemory"
	ErrMayEvict    Refusal = "Redis may evict the write queue under its allkeys-* policy; " +
		"set maxmemory-policy to volatile-lfu or noeviction"
	ErrNotDurable Refusal = "Redis has no append-only file, so a restart would lose the write queue; set appendonly yes"
	ErrFull       Refusal = "the write queue is full, at its limit; " +
		"let it drain, drop dead letters, or raise outbox.max_writes or outbox.max_size"
	ErrNoSecret Refusal = "a write with credentials is only queued encrypted, and FORECACHE_SECRET is not set"
)

// Options configure an Outbox.
type Options struct {
	Conn      *conn.Conn
	Secret    string // empty: writes are queued in the clear, and those with credentials are refused
	MaxWrites int    // zero: DefaultMaxWrites
	MaxBytes  int64  // zero: DefaultMaxBytes
	Log       *zap.Logger
}

// Outbox is one instance's handle on the queue. A nil *Outbox means no Redis: its methods return ErrNoRedis.
type Outbox struct {
	conn      *conn.Conn
	keys      []string
	codec     codec
	maxWrites int
	maxBytes  int64
	log       *zap.Logger
	lease     time.Duration
	work      chan struct{} // tells the courier that a line may be due
}

// New returns a handle, or nil if there is no Redis. It starts nothing, and needs no closing.
func New(opts Options) *Outbox {
	if opts.Conn == nil {
		return nil
	}
	return &Outbox{
		conn:      opts.Conn,
		keys:      keysOf(opts.Conn),
		codec:     newCodec(opts.Secret),
		maxWrites: cmp.Or(opts.MaxWrites, DefaultMaxWrites),
		maxBytes:  cmp.Or(opts.MaxBytes, DefaultMaxBytes),
		log:       cmp.Or(opts.Log, zap.NewNop()),
		lease:     claimLease,
		work:      make(chan struct{}, 1),
	}
}

// ID names a queued write, and is its sequence number: a write accepted later has a greater one. It is below 2^53.
type ID int64

// ParseID reads an ID as String writes it.
func ParseID(text string) (ID, error) {
	n, err := strconv.ParseUint(text, 10, 53)
	if err != nil {
		return 0, fmt.Errorf("%q is not the ID of a queued write", text)
	}
	return ID(n), nil
}

func (id ID) String() string { return fmt.Sprintf("%016d", int64(id)) }

// Put queues a write, with its whole body in Body, behind the others of the same line. The error wraps a Refusal.
// After ErrUnreachable the write may be queued all the same, since Redis's reply may be what was lost.
func (o *Outbox) Put(ctx context.Context, line policy.Name, write *policy.Request) (ID, error) {
	if o == nil {
		return 0, ErrNoRedis
	}
	data, err := o.codec.encode(write)
	if err != nil {
		return 0, err
	}
	path := write.Path()
	path = strings.ToValidUTF8(path[:min(len(path), maxListedPath)], "")
	reply, err := o.run(ctx, putScript,
		o.maxWrites, o.maxBytes, fmt.Sprintf("%016x", uint64(line)), write.Method, path, data).StringSlice()
	if err != nil {
		return 0, refusalFor(err)
	}
	if err := refusalNamed(reply[0]); err != nil {
		return 0, err
	}
	if first := reply[1] == "1"; first {
		o.wake()
	}
	return ParseID(reply[0])
}

// Check returns the Refusal that a write would get now because of the state of Redis or the queue, or nil.
func (o *Outbox) Check(ctx context.Context) error {
	if o == nil {
		return ErrNoRedis
	}
	name, err := o.run(ctx, checkScript, o.maxWrites, o.maxBytes).Text()
	if err != nil {
		return refusalFor(err)
	}
	return refusalNamed(name)
}

func refusalNamed(name string) error {
	switch name {
	case "evicts":
		return ErrMayEvict
	case "no-aof":
		return ErrNotDurable
	case "full":
		return ErrFull
	}
	return nil
}

func refusalFor(err error) error {
	refusal := ErrUnreachable
	if answered(err) {
		refusal = ErrRejected
		if strings.Contains(err.Error(), "OOM ") { // before version 7, a script's error has a prefix of its own
			refusal = ErrRedisFull
		}
	}
	return fmt.Errorf("%w: %w", refusal, err)
}

// answered reports whether an error is Redis's own reply.
func answered(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

func (o *Outbox) wake() {
	select {
	case o.work <- struct{}{}:
	default:
	}
}
