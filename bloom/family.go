package bloom

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"forecache/bloom/filter"
	"forecache/bloom/probe"
	"forecache/bloom/snapshot"
	"forecache/bloom/source"
	"forecache/policy"
	"forecache/store/journal"
)

const (
	tick = 200 * time.Millisecond
	// maxUnshared bounds the IDs, found by probes, that wait to be told to the fleet. The rest are probed again.
	maxUnshared = 16 * keysPerNote
	// abandonAfter is how long past the origin's timeout a create may go unheard of before it is taken for lost.
	abandonAfter = 5 * time.Second
)

// family is the running guard of the routes that share one filter.
type family struct {
	settings
	deps      Deps
	log       *zap.Logger
	topic     policy.Name
	knowledge *knowledge
	creates   *creates
	budget    *probe.Budget

	source      atomic.Pointer[source.Source] // replaced on a reload, which replaces the origin's transport
	sourceError atomic.Pointer[string]        // of the last reading, if it failed
	disturbed   atomic.Int64                  // when the journal was last interrupted or behind, in Unix nanoseconds
	unshared    chan filter.Key

	users atomic.Int32 // the Guards that hold it: two during a reload
	stop  func()
}

func newFamily(s settings, deps Deps) *family {
	return &family{
		settings:  s,
		deps:      deps,
		log:       deps.Log.With(zap.String("route", s.label)),
		topic:     s.name.Name(),
		knowledge: newKnowledge(s.strict, s.every),
		creates:   newCreates(),
		budget:    probe.NewBudget(s.probesPerSecond),
		unshared:  make(chan filter.Key, maxUnshared),
	}
}

// start begins the background work. On a reload, old is the family of the same name that it replaces, if any.
func (f *family) start(old *family, reload bool) {
	ctx, cancel := context.WithCancel(context.Background())
	unfollow := f.deps.Journal.Follow(f)
	if old != nil { // after Follow, so that no note falls between the two
		f.knowledge.inherit(old.knowledge)
	}
	var tasks sync.WaitGroup
	f.stop = func() {
		cancel()
		tasks.Wait()
		f.Interrupted() // for requests that outlive a reload
		unfollow()
	}

	switch {
	case f.fingerprint != "":
		tasks.Go(func() { f.keepFilter(ctx, reload && old == nil) })
	case f.deps.Conn != nil:
		tasks.Go(func() { repeat(ctx, time.Second, newHandover(f).step) })
	}
	if f.deps.Conn != nil {
		tasks.Go(func() { repeat(ctx, tick, f.shareSeen) })
	}
	if f.strict {
		tasks.Go(func() { repeat(ctx, time.Second, f.abandonLostCreates) })
	}
}

func (f *family) release() {
	if f.users.Add(-1) == 0 {
		f.stop()
	}
}

func (f *family) keepFilter(ctx context.Context, addedByReload bool) {
	if addedByReload && f.strict { // a snapshot from an earlier life lacks the IDs created while nobody was watching
		f.announce(ctx, doubtNote(f.topic, noteMissed))
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	if f.file == "" {
		f.knowledge.wantVersion(f.version(0))
	} else {
		watch := &source.FileWatch{Path: f.file}
		f.knowledge.wantVersion(f.version(watch.Sum()))
		watching.Go(func() { repeat(ctx, tick/2, func(context.Context) { f.followFile(watch) }) })
	}
	repeat(ctx, tick, newKeeper(f).step)
}

func (f *family) followFile(watch *source.FileWatch) {
	if watch.Touched() {
		f.knowledge.wantVersion("") // a large file takes a while to sum
		f.knowledge.wantVersion(f.version(watch.Sum()))
	}
}

// repeat calls step at once, and then at intervals until ctx ends.
func repeat(ctx context.Context, interval time.Duration, step func(context.Context)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		step(ctx)
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// isCurrent reports whether every note that any instance has been answered for was heard, or its loss noticed.
func (f *family) isCurrent(now time.Time) bool {
	_, ok := f.deps.Journal.TryNow(now)
	return ok && f.deps.Journal.Synced()
}

// Note is part of journal.Follower.
func (f *family) Note(note journal.Note) {
	kind, keys, concerns := readNote(f.topic, note)
	switch {
	case !concerns:
	case kind == noteBegun && f.strict:
		for _, write := range keys {
			if !f.creates.begin(write) {
				f.knowledge.hear(noteMissed)
			}
		}
	case kind == noteEnded:
		for _, write := range keys {
			f.creates.end(write)
		}
	default:
		f.knowledge.hear(kind, keys...)
	}
}

// Interrupted is part of journal.Follower.
func (f *family) Interrupted() {
	now := time.Now()
	f.disturbed.Store(now.UnixNano())
	f.knowledge.interrupt()
	f.creates.abandon(now) // their ends may be among what is missed
}

func (f *family) announce(ctx context.Context, notes ...journal.Note) {
	f.deps.Journal.Append(ctx, journal.Entry{Notes: notes})
}

func (f *family) sawExist(key filter.Key) {
	f.knowledge.hear(noteSeen, key)
	select {
	case f.unshared <- key:
	default:
	}
}

// shareSeen tells the fleet what probes have found. Nothing rests on it, so it takes no room among the notes that the
// journal keeps while Redis is away.
func (f *family) shareSeen(ctx context.Context) {
	if len(f.unshared) == 0 || !f.deps.Journal.Synced() {
		return
	}
	keys := make([]filter.Key, len(f.unshared))
	for i := range keys {
		keys[i] = <-f.unshared
	}
	f.announce(ctx, notesOf(f.topic, noteSeen, keys...)...)
}

func (f *family) abandonLostCreates(ctx context.Context) {
	limit := time.Now().Add(-f.originTimeout - abandonAfter)
	if began, _ := f.creates.oldest(); !began.IsZero() && began.Before(limit) {
		f.announce(ctx, doubtNote(f.topic, noteMissed))
		f.creates.abandon(limit)
	}
}

// snapshots returns one of the family's places in Redis, and the name of the lease on it.
func (f *family) snapshots(kind string) (store *snapshot.Store, lease string) {
	name := fmt.Sprintf("%016x:%s", uint64(f.topic), kind)
	return snapshot.NewStore(f.deps.Conn, name, time.Hour+3*f.every), "guard:" + name
}

// position returns the journal's position as a snapshot has it. Whatever is exported afterwards covers it.
func (f *family) position(ctx context.Context) []byte {
	b, _ := f.deps.Journal.Now(ctx).AppendBinary(nil) // it never fails
	return b
}

// replay passes on the notes that came after a snapshot.
func (f *family) replay(ctx context.Context, about snapshot.About, each func(noteKind, []filter.Key)) error {
	var from journal.Position
	if err := from.UnmarshalBinary(about.Position); err != nil {
		return err
	}
	return f.deps.Journal.Replay(ctx, from, func(note journal.Note) {
		if kind, keys, concerns := readNote(f.topic, note); concerns {
			each(kind, keys)
		}
	})
}

// isAging reports whether a snapshot will soon be too old to replay the journal from.
func (f *family) isAging(about snapshot.About) bool {
	var at journal.Position
	return at.UnmarshalBinary(about.Position) != nil || f.deps.Journal.Aging(at)
}
