package snapshot

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"forecache/bloom/filter"
	"forecache/store/conn"
)

const (
	// A part that a new manifest drops stays this long, for instances that are loading it.
	grace = 30 * time.Second
	// A chunk takes longer than the calls that redis.timeout is set for, and a call that times out opens the breaker.
	minTimeout = 2 * time.Second
)

// Store holds the one published snapshot of a guard.
type Store struct {
	conn *conn.Conn
	name string
	ttl  time.Duration
}

// NewStore returns the store of the named guard, whose snapshots expire after ttl.
func NewStore(c *conn.Conn, name string, ttl time.Duration) *Store {
	return &Store{conn: c, name: name, ttl: ttl}
}

// Manifest returns the manifest of the published snapshot, or nil if there is none that can be read.
func (s *Store) Manifest(ctx context.Context) (*Manifest, error) {
	b, err := s.get(ctx, s.manifestKey())
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return decodeManifest(b), err
}

// Load fetches the snapshot that a manifest describes, apart from the listings that are among those held.
func (s *Store) Load(ctx context.Context, m *Manifest, held []*filter.Listing) (*Snapshot, error) {
	loaded := &Snapshot{About: m.About}
	for _, part := range m.Listings {
		if i := slices.IndexFunc(held, func(l *filter.Listing) bool { return l.Digest() == part }); i >= 0 {
			loaded.Listings = append(loaded.Listings, held[i])
			continue
		}
		listing, err := filter.ReadListing(s.reader(ctx, part), part)
		if err != nil {
			return nil, s.discardIfDamaged(ctx, part, err)
		}
		loaded.Listings = append(loaded.Listings, listing)
	}
	if m.Overflow.Size > 0 {
		bits, err := s.read(ctx, m.Overflow)
		if err != nil {
			return nil, err
		}
		if loaded.Overflow, err = filter.ParseOverflow(bits); err != nil {
			return nil, err
		}
	}
	keys, err := s.read(ctx, m.Unlisted)
	if err != nil {
		return nil, err
	}
	loaded.Unlisted, err = filter.ParseKeys(keys)
	return loaded, err
}

func (s *Store) read(ctx context.Context, part filter.Digest) ([]byte, error) {
	b, err := io.ReadAll(s.reader(ctx, part))
	if err == nil && digestOfBytes(b) != part {
		err = filter.ErrDamaged
	}
	return b, s.discardIfDamaged(ctx, part, err)
}

// discardIfDamaged returns err. Publish trusts the chunks that it finds, so a bad one must not stay.
func (s *Store) discardIfDamaged(ctx context.Context, part filter.Digest, err error) error {
	if errors.Is(err, filter.ErrDamaged) {
		return errors.Join(err, s.expire(ctx, part, 0))
	}
	return err
}

// Publish puts a snapshot in the place of the one that old describes, which may be nil. The manifest is written last,
// so nobody sees a snapshot that is half there.
func (s *Store) Publish(ctx context.Context, snapshot *Snapshot, old *Manifest) (*Manifest, error) {
	keys := filter.AppendKeys(nil, snapshot.Unlisted)
	m := &Manifest{About: snapshot.About, Unlisted: digestOfBytes(keys), Overflow: snapshot.Overflow.Digest()}
	for _, listing := range snapshot.Listings {
		if err := s.write(ctx, listing.Digest(), listing); err != nil {
			return nil, err
		}
		m.Listings = append(m.Listings, listing.Digest())
	}
	if err := s.write(ctx, m.Unlisted, bytes.NewReader(keys)); err != nil {
		return nil, err
	}
	if snapshot.Overflow != nil {
		if err := s.write(ctx, m.Overflow, snapshot.Overflow); err != nil {
			return nil, err
		}
	}
	encoded, err := m.encode()
	if err != nil {
		return nil, err
	}
	err = s.do(ctx, func(ctx context.Context, client redis.UniversalClient) error {
		return client.Set(ctx, s.manifestKey(), encoded, s.ttl).Err()
	})
	if err != nil {
		return nil, err
	}
	if old != nil {
		for _, part := range old.parts() {
			if !slices.Contains(m.parts(), part) {
				_ = s.expire(ctx, part, grace) // failing that, its TTL ends it
			}
		}
	}
	return m, nil
}

func (s *Store) manifestKey() string { return s.conn.Key("guard", s.name, "manifest") }

func (s *Store) get(ctx context.Context, key string) (value []byte, err error) {
	err = s.do(ctx, func(ctx context.Context, client redis.UniversalClient) (err error) {
		value, err = client.Get(ctx, key).Bytes()
		return err
	})
	return value, err
}

func (s *Store) do(ctx context.Context, call conn.Call) error {
	return s.conn.DoWithin(ctx, max(s.conn.Timeout(), minTimeout), call)
}
