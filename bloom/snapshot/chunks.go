package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/redis/go-redis/v9"

	"forecache/bloom/filter"
)

// chunkSize keeps each command short, and a chunk with Redis's own header inside a 512 KiB allocation.
const chunkSize = 511 << 10

var errEvicted = errors.New("a part of the snapshot is no longer in Redis")

func chunksOf(part filter.Digest) int { return int((part.Size + chunkSize - 1) / chunkSize) }

func (s *Store) chunkKey(part filter.Digest, index int) string {
	return s.conn.Key("guard", s.name, fmt.Sprintf("%016x-%d", part.Sum, index))
}

func (s *Store) expire(ctx context.Context, part filter.Digest, ttl time.Duration) error {
	return s.do(ctx, func(ctx context.Context, client redis.UniversalClient) error {
		batch := client.Pipeline()
		for i := range chunksOf(part) {
			batch.Expire(ctx, s.chunkKey(part, i), ttl)
		}
		_, err := batch.Exec(ctx)
		return err
	})
}

// write stores the chunks of a part that Redis lacks, and renews the others.
func (s *Store) write(ctx context.Context, part filter.Digest, content io.WriterTo) error {
	_, err := content.WriteTo(&chunkWriter{left: part.Size, store: func(index int, chunk []byte) error {
		return s.do(ctx, func(ctx context.Context, client redis.UniversalClient) error {
			key := s.chunkKey(part, index)
			if renewed, err := client.Expire(ctx, key, s.ttl).Result(); renewed || err != nil {
				return err
			}
			return client.Set(ctx, key, chunk, s.ttl).Err()
		})
	}})
	return err
}

type chunkWriter struct {
	left  int64 // of the part
	store func(index int, chunk []byte) error
	next  int
	chunk []byte
}

func (w *chunkWriter) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		n := min(len(p)-written, chunkSize-len(w.chunk))
		w.chunk = append(w.chunk, p[written:written+n]...)
		written, w.left = written+n, w.left-int64(n)
		if len(w.chunk) == chunkSize || w.left == 0 {
			err = w.store(w.next, w.chunk)
			w.chunk, w.next = w.chunk[:0], w.next+1
		}
	}
	return written, err
}

func (s *Store) reader(ctx context.Context, part filter.Digest) io.Reader {
	fetch := func(index int) ([]byte, error) { return s.get(ctx, s.chunkKey(part, index)) }
	return &chunkReader{part: part, fetch: fetch}
}

type chunkReader struct {
	part   filter.Digest
	fetch  func(index int) ([]byte, error)
	next   int
	unread []byte
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.next == chunksOf(r.part) {
			return 0, io.EOF
		}
		switch chunk, err := r.fetch(r.next); {
		case errors.Is(err, redis.Nil):
			return 0, errEvicted
		case err != nil:
			return 0, err
		case int64(len(chunk)) != min(chunkSize, r.part.Size-int64(r.next)*chunkSize):
			return 0, filter.ErrDamaged
		default:
			r.unread, r.next = chunk, r.next+1
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
