package bloom

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"forecache/bloom/snapshot"
	"forecache/store/conn"
)

const (
	// settle is the time that instances get, once Redis is back, to publish the IDs created while it was away.
	settle = 2 * time.Second

	// Doubt and failure cause a rebuild at once, but not over and over: a client can cause doubt at will.
	earlyRebuilds     = 10
	earlyRebuildEvery = 15 * time.Second
)

// keeper keeps the filter of a family that has a source up to date. One goroutine runs it.
type keeper struct {
	*family
	store *snapshot.Store
	lease string

	considered      uint64    // the Sum of the last manifest that was loaded or published here
	disturbedAt     int64     // family.disturbed when it was
	attempted       time.Time // when the last reading of the source ended, well or badly
	failedToPublish time.Time
	early           *rate.Limiter
	reported        Doubt
	tidied          time.Time // the Listed of the snapshot after which memory was last returned
}

func newKeeper(f *family) *keeper {
	k := &keeper{family: f, early: rate.NewLimiter(rate.Every(earlyRebuildEvery), earlyRebuilds), reported: NotLoaded}
	if f.deps.Conn != nil {
		k.store, k.lease = f.snapshots("listed")
	}
	return k
}

func (k *keeper) step(ctx context.Context) {
	defer k.report()
	defer k.returnMemory()
	switch now := time.Now(); {
	case k.store == nil:
		if k.isDue() {
			k.rebuild(ctx)
		}
	case !k.deps.Journal.Synced():
		// No filter can be relied on now, but any listing spares the real IDs from being probes.
		if current, _ := k.knowledge.state(now); current.Listings == nil && k.isDue() {
			k.rebuild(ctx)
		}
		k.disturbed.Store(time.Now().UnixNano())
	case now.Sub(time.Unix(0, k.disturbed.Load())) >= settle:
		if err := k.stepWithFleet(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, conn.ErrUnavailable) {
			k.log.Debug("the guard cannot use its snapshot in Redis", zap.Error(err))
		}
	}
}

// stepWithFleet takes the fleet's snapshot if that is better than the filter here, and otherwise makes it so.
func (k *keeper) stepWithFleet(ctx context.Context) error {
	published, err := k.store.Manifest(ctx)
	if err != nil {
		return err
	}
	if k.isWorthLoading(published) {
		return k.load(ctx, published)
	}
	due := k.isDue()
	if !due && !k.isWorthReplacing(published) {
		return nil
	}

	release, ok := k.deps.Leases.Hold(ctx, k.lease)
	if !ok {
		return nil
	}
	defer release()
	if latest, err := k.store.Manifest(ctx); err != nil || k.isWorthLoading(latest) {
		return err // the last holder has just published
	}
	if due && !k.rebuild(ctx) {
		return nil
	}
	return k.publish(ctx, published)
}

func (k *keeper) isWorthLoading(m *snapshot.Manifest) bool {
	current, doubt := k.knowledge.state(time.Now())
	switch {
	case m == nil:
		return false
	case m.Sum == k.considered && (doubt != Interrupted || k.disturbedAt == k.disturbed.Load()):
		return false
	case m.Version != k.knowledge.wantedVersion():
		return current.Listings == nil // it cannot be relied on, but has the IDs that were pushed
	}
	addsOverflow := m.Listed.Equal(current.Listed) && m.Overflow != current.Overflow.Digest()
	return doubt != NoDoubt || m.Complete && (m.Listed.After(current.Listed) || addsOverflow)
}

func (k *keeper) isWorthReplacing(m *snapshot.Manifest) bool {
	current, doubt := k.knowledge.state(time.Now())
	if doubt != NoDoubt || time.Since(k.failedToPublish) < earlyRebuildEvery {
		return false
	}
	if m == nil {
		return true
	}
	// The journal cannot carry an overflow, so a snapshot must. Loading joins the two, and so this ends.
	lacksOverflow := m.Sum == k.considered && m.Overflow != current.Overflow.Digest()
	// Instances with different settings or files would overwrite each other's for ever.
	return m.Version == current.Version && (m.Listed.Before(current.Listed) || k.isAging(m.About) || lacksOverflow)
}

func (k *keeper) isDue() bool {
	now := time.Now()
	current, doubt := k.knowledge.state(now)
	sinceListed, sinceAttempt := now.Sub(current.Listed), now.Sub(k.attempted)
	switch {
	case k.knowledge.wantedVersion() == "":
		return false
	case sinceListed >= k.every && sinceAttempt >= k.every:
		return true
	case doubt == NoDoubt && sinceListed < k.every, current.Listings != nil && k.knowledge.mayBeCreating(now):
		return false
	}
	rested := sinceAttempt >= time.Second && (doubt == SourceChanged || sinceListed.Abs() >= 2*current.Took)
	return rested && k.early.TokensAt(now) >= 1
}

// load replaces the view with a published snapshot and the notes since.
func (k *keeper) load(ctx context.Context, m *snapshot.Manifest) error {
	defer k.knowledge.dropDraft()
	disturbedAt := k.disturbed.Load()
	earlier, doubtSoFar := k.knowledge.beginDraft(time.Now())
	current, _ := k.knowledge.state(time.Now())
	loaded, err := k.store.Load(ctx, m, current.Listings)
	if !errors.Is(err, conn.ErrUnavailable) {
		k.considered, k.disturbedAt = m.Sum, disturbedAt
	}
	if err != nil {
		return err
	}

	doubt := NoDoubt
	if err := k.replay(ctx, m.About, k.knowledge.recall); err != nil || !k.isCalmSince(disturbedAt) {
		doubt = Interrupted
	}
	if !m.Complete {
		doubt = MissedCreate
	}
	if k.strict && doubt != NoDoubt && doubtSoFar == NoDoubt {
		return nil
	}
	// Strays were pushed or created before the publisher's time, as after a restart of Redis.
	if strays := k.knowledge.install(loaded, doubt, earlier); len(strays) > 0 && k.strict {
		k.announce(ctx, notesOf(k.topic, noteCreated, strays...)...)
	}
	k.sourceError.Store(nil)
	return nil
}

// isCalmSince reports whether the journal has been followed without a break since disturbed had the given value.
func (k *keeper) isCalmSince(disturbedAt int64) bool {
	settled := time.Since(time.Unix(0, disturbedAt)) >= settle
	return k.deps.Journal.Synced() && settled && k.disturbed.Load() == disturbedAt
}

// publish shares the view as it is now, and not as it was listed, so that others replay as little as can be.
func (k *keeper) publish(ctx context.Context, old *snapshot.Manifest) error {
	position := k.position(ctx)
	s := k.knowledge.export()
	s.Position = position
	m, err := k.store.Publish(ctx, s, old)
	if err != nil {
		k.failedToPublish = time.Now()
		return err
	}
	k.considered = m.Sum
	return nil
}

// returnMemory hands back what was used to make or load a large filter. The runtime would keep as much again as the
// filter's size until its next collection, which a flood of refusals, allocating nothing, does not bring on.
func (k *keeper) returnMemory() {
	const large = 16 << 20
	if current, _ := k.knowledge.state(time.Now()); current.Size() >= large && !current.Listed.Equal(k.tidied) {
		k.tidied = current.Listed
		debug.FreeOSMemory()
	}
}

func (k *keeper) report() {
	_, doubt := k.knowledge.state(time.Now())
	switch {
	case !k.strict || doubt == k.reported:
	case doubt == NoDoubt:
		k.log.Info("the guard is refusing unknown IDs")
	default:
		k.log.Warn("the guard works as probe until its filter is rebuilt", zap.String("because", string(doubt)))
	}
	k.reported = doubt
}
