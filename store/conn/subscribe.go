package conn

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

// quietLimit is how long a subscription may be silent before it is pinged, and then before it is given up.
const quietLimit = 2 * time.Second

// Subscribe calls onMessage with each message on the channel, until stop or Close. Messages sent while the
// subscription is down are lost, so it calls onGap each time the subscription has been made: the first time too.
// Both run on one goroutine, and must not block.
func (c *Conn) Subscribe(channel string, onMessage func(payload string), onGap func()) (stop func()) {
	if c == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(c.life)
	sub := subscription{channel: channel, onMessage: onMessage, onGap: onGap}
	stopped := make(chan struct{})
	c.workers.Go(func() {
		defer close(stopped)
		var warn sync.Once
		for ctx.Err() == nil {
			c.Retried(ctx)
			s := c.current()
			if !s.live() {
				continue
			}
			if err := sub.listen(ctx, s); redis.IsPermissionError(err) {
				warn.Do(func() {
					c.log.Warn("redis refuses a subscription, so writes and shared fetches will be slow",
						zap.String("advice", "Add &"+c.Key("*")+" and +@pubsub to the user's ACL."))
				})
			}
			sleep(s.ctx, retryEvery/4)
		}
	})
	return func() {
		cancel()
		<-stopped
	}
}

type subscription struct {
	channel   string
	onMessage func(string)
	onGap     func()
}

// listen delivers messages until the socket fails. That alone does not open the breaker: Redis also hangs up on a
// subscriber that was too slow.
func (sub subscription) listen(ctx context.Context, s *session) error {
	pubsub := s.client.Subscribe(ctx)
	defer pubsub.Close()
	defer context.AfterFunc(ctx, func() { _ = pubsub.Close() })()
	defer context.AfterFunc(s.ctx, func() { _ = pubsub.Close() })()

	setUp, cancel := context.WithTimeout(ctx, quietLimit)
	defer cancel()
	err := pubsub.Subscribe(setUp, sub.channel)
	for pinged := false; err == nil; {
		var event any
		event, err = pubsub.ReceiveTimeout(ctx, quietLimit)
		if errors.Is(err, os.ErrDeadlineExceeded) && !pinged {
			pinged, err = true, pubsub.Ping(ctx)
			continue
		}
		pinged = false
		switch event := event.(type) {
		case *redis.Message:
			sub.onMessage(event.Payload)
		case *redis.Subscription:
			sub.onGap()
		}
	}
	return err
}
