package outbox

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// pageSize bounds the writes that one script touches, and with that how long it holds Redis.
const pageSize = 32

// Stats describe the fleet's queue.
type Stats struct {
	Waiting int           // still to be delivered
	Dead    int           // refused by the origin
	Bytes   int64         // of both
	Age     time.Duration // of the oldest waiting write
}

// Stats reads the queue's depth and age.
func (o *Outbox) Stats(ctx context.Context) (Stats, error) {
	reply, err := o.run(ctx, statsScript).Int64Slice()
	if err != nil {
		return Stats{}, err
	}
	age := time.Duration(reply[3]) * time.Microsecond
	return Stats{Waiting: int(reply[0]), Dead: int(reply[1]), Bytes: reply[2], Age: age}, nil
}

// State says which list a write is on.
type State string

// The two lists.
const (
	Waiting State = "waiting"
	Dead    State = "dead"
)

// Entry describes a queued write, without its query, header or body.
type Entry struct {
	ID       ID        `json:"id,string"`
	Accepted time.Time `json:"accepted"`
	Method   string    `json:"method"`
	Path     string    `json:"path"`
	Bytes    int       `json:"bytes"`
	Attempts int       `json:"attempts"`
	Last     string    `json:"last_result,omitempty"` // such as "422 Unprocessable Entity" or "origin-timeout"
}

// List returns up to limit writes in a state, oldest first, from the one after the given ID, which may be zero.
func (o *Outbox) List(ctx context.Context, state State, after ID, limit int) ([]Entry, error) {
	entries := []Entry{}
	for len(entries) < limit {
		most := min(pageSize, limit-len(entries))
		reply, err := o.run(ctx, listScript, string(state), after.String(), most).StringSlice()
		if err != nil {
			return nil, err
		}
		if len(reply) == 0 {
			break
		}
		for fields := range slices.Chunk(reply, 6) {
			after = ID(number(fields[0]))
			entries = append(entries, Entry{
				ID: after, Accepted: time.UnixMicro(int64(after)).UTC(), Method: fields[1], Path: fields[2],
				Bytes: int(number(fields[3])), Attempts: int(number(fields[4])), Last: fields[5],
			})
		}
	}
	return entries, nil
}

// DeadIDs returns the IDs of all dead letters, oldest first.
func (o *Outbox) DeadIDs(ctx context.Context) ([]ID, error) {
	entries, err := o.List(ctx, Dead, 0, math.MaxInt) // the queue may have been filled under a larger max_writes
	ids := make([]ID, len(entries))
	for i, entry := range entries {
		ids[i] = entry.ID
	}
	return ids, err
}

// Retry puts dead letters back in their lines, with their IDs unchanged. It returns how many of the IDs were dead.
func (o *Outbox) Retry(ctx context.Context, ids []ID) (int, error) {
	count, err := o.apply(ctx, retryScript, ids)
	if count > 0 {
		o.wake()
	}
	return count, err
}

// Drop forgets writes, dead or waiting, and returns how many there were. It does not stop a delivery in progress.
func (o *Outbox) Drop(ctx context.Context, ids []ID) (int, error) {
	return o.apply(ctx, dropScript, ids)
}

// apply runs a script on IDs, oldest first so that retried writes keep their order, and adds up its counts.
func (o *Outbox) apply(ctx context.Context, script *redis.Script, ids []ID) (total int, err error) {
	for page := range slices.Chunk(slices.Sorted(slices.Values(ids)), pageSize) {
		args := make([]any, len(page))
		for i, id := range page {
			args[i] = id.String()
		}
		count, err := o.run(ctx, script, args...).Int()
		if err != nil {
			return total, err
		}
		total += count
	}
	return total, nil
}
