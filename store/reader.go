package store

import (
	"context"
	"runtime"
	"sync"

	"github.com/redis/go-redis/v9"

	"forecache/store/conn"
)

const (
	// smallValue is as much of a value as a look-up reads. A larger record comes through Claim, which only one request
	// for a key calls at a time, so that a crowd cannot pull a copy each.
	smallValue = 64 << 10
	maxBatch   = 128
)

// reader sends the look-ups that arrive during one round trip together in the next. That spares both sides a system
// call for each, which is most of what a hit from Redis costs.
type reader struct {
	conn  *conn.Conn
	queue chan *read
	spare sync.Pool // of *read

	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

type read struct {
	key   string
	value chan []byte
}

func newReader(c *conn.Conn) *reader {
	r := &reader{conn: c, queue: make(chan *read, 8*maxBatch)}
	r.spare.New = func() any { return &read{value: make(chan []byte, 1)} }
	r.life, r.stop = context.WithCancel(context.Background())
	if c != nil {
		r.running.Go(r.run)
	}
	return r
}

// get returns the first smallValue bytes of a value, or nothing if there is none or Redis cannot say in time.
func (r *reader) get(key string) []byte {
	rd := r.spare.Get().(*read)
	rd.key = key
	select {
	case r.queue <- rd:
	default:
		return nil
	}
	select {
	case value := <-rd.value:
		r.spare.Put(rd)
		return value
	case <-r.life.Done():
		return nil
	}
}

func (r *reader) run() {
	batch := make([]*read, 0, maxBatch)
	for {
		select {
		case first := <-r.queue:
			batch = append(batch[:0], first)
		case <-r.life.Done():
			return
		}
		// The first look-up wakes this goroutine ahead of other requests that are ready to run. Let them join.
		runtime.Gosched()
		for len(batch) < maxBatch && len(r.queue) > 0 {
			batch = append(batch, <-r.queue)
		}
		r.send(batch)
	}
}

func (r *reader) send(batch []*read) {
	replies := make([]*redis.StringCmd, len(batch))
	err := r.conn.DoWithin(r.life, r.conn.Timeout(), func(ctx context.Context, client redis.UniversalClient) error {
		pipe := client.Pipeline()
		for i, rd := range batch {
			replies[i] = pipe.GetRange(ctx, rd.key, 0, smallValue-1)
		}
		_, err := pipe.Exec(ctx)
		return err
	})
	for i, rd := range batch {
		var value []byte
		if err == nil {
			value, _ = replies[i].Bytes()
		}
		rd.value <- value
	}
}

func (r *reader) close() {
	r.stop()
	r.running.Wait()
}
