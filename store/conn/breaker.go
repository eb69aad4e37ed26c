package conn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

const (
	retryEvery   = 200 * time.Millisecond
	inspectEvery = 2 * time.Second
)

// session is one unbroken stretch of connection. The first outage ends it, and its client is thrown away: that
// fails every call in flight at once, and leaves no dead socket, dial back-off or old slot map to slow the recovery.
type session struct {
	client   redis.UniversalClient // nil if the attempt to connect failed
	topology Topology
	ctx      context.Context
	end      context.CancelCauseFunc
	replaced chan struct{} // closed when the next attempt to connect has ended
}

func newSession(parent context.Context, client redis.UniversalClient, topology Topology) *session {
	s := &session{client: client, topology: topology, replaced: make(chan struct{})}
	s.ctx, s.end = context.WithCancelCause(parent)
	return s
}

func failedSession(cause error) *session {
	s := newSession(context.Background(), nil, "")
	s.end(cause)
	return s
}

func (s *session) live() bool { return s.ctx.Err() == nil }

func (s *session) run(ctx context.Context, timeout time.Duration, call Call) error {
	if !s.live() {
		return ErrUnavailable
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	err := call(ctx, s.client)
	if isOutage(err) {
		s.end(err)
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return err
}

// isOutage tells the errors which say that Redis is not there, or is not the primary that we took it for, from
// its verdicts on one command and from the caller's own errors.
func isOutage(err error) bool {
	if err == nil || errors.Is(err, redis.Nil) {
		return false
	}
	if _, ok := errors.AsType[net.Error](err); ok { // includes context.DeadlineExceeded
		return true
	}
	broken := []error{io.EOF, io.ErrUnexpectedEOF, redis.ErrClosed, redis.ErrPoolTimeout}
	replies := []string{
		"LOADING", "BUSY ", "READONLY", "MASTERDOWN", "CLUSTERDOWN", "MOVED", "NOAUTH", "WRONGPASS",
		"max number of clients",
	}
	return slices.ContainsFunc(broken, func(target error) bool { return errors.Is(err, target) }) ||
		slices.ContainsFunc(replies, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) })
}

// supervise watches each session until it ends, and replaces it.
func (c *Conn) supervise() {
	var lastRetry time.Time
	for {
		if s := c.current(); s.client != nil {
			c.watch(s)
			_ = s.client.Close()
		}
		if !sleep(c.life, retryEvery-time.Since(lastRetry)) {
			return
		}
		lastRetry = time.Now()
		c.connect()
	}
}

// watch keeps Health current, and notices an outage even when nothing else calls Redis.
func (c *Conn) watch(s *session) {
	for sleep(s.ctx, inspectEvery) {
		if health, err := c.inspect(s.ctx, s); err == nil {
			c.report(health)
		}
	}
	if c.life.Err() == nil {
		c.report(c.unhealthy(context.Cause(s.ctx)))
	}
}

// connect makes one attempt. The breaker closes only when every primary has answered.
func (c *Conn) connect() {
	next, health := c.attempt()
	if c.life.Err() == nil {
		c.report(health)
	}
	if previous := c.session.Swap(next); previous != nil {
		close(previous.replaced)
	}
}

func (c *Conn) attempt() (*session, Health) {
	client, topology, err := c.dialer.dial(c.life)
	if err != nil {
		return failedSession(err), c.unhealthy(err)
	}
	s := newSession(c.life, client, topology)
	health, err := c.inspect(c.life, s)
	if err != nil {
		s.end(err)
		return s, c.unhealthy(err)
	}
	return s, health
}

// report stores the health, and logs what has changed.
func (c *Conn) report(now Health) {
	before := c.health.Swap(&now)
	switch {
	case before != nil && before.Up == now.Up:
	case now.Up:
		c.log.Info("redis is up", zap.String("address", now.Address), zap.String("topology", string(now.Topology)),
			zap.String("version", now.Version), zap.String("eviction_policy", now.EvictionPolicy))
	default:
		c.log.Warn("redis is down; serving from memory and the origin until it is back",
			zap.String("address", now.Address), zap.String("cause", now.Error))
	}
	if now.Advice != "" && (before == nil || before.Advice != now.Advice) {
		c.log.Warn("redis could be set up better", zap.String("advice", now.Advice))
	}
}

// sleep reports whether ctx outlasted d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
