package bloom

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"forecache/bloom/filter"
	"forecache/bloom/snapshot"
	"forecache/bloom/source"
)

// rebuild reads the source and installs the result, and reports whether it did. After a failure the view is as it was.
func (k *keeper) rebuild(ctx context.Context) bool {
	defer k.knowledge.dropDraft()
	k.early.Allow()
	began, disturbedAt := time.Now(), k.disturbed.Load()
	unlisted, doubtSoFar := k.knowledge.beginDraft(began)
	current, _ := k.knowledge.state(began)
	tooEarly := k.knowledge.mayBeCreating(began)
	b := build{version: k.knowledge.wantedVersion(), listings: current.Listings, unlisted: map[filter.Key]struct{}{}}
	for _, key := range unlisted {
		b.unlisted[key] = struct{}{}
	}

	// Paging can skip an ID while rows move, and the listing before makes up for that. It cannot if it is older than a
	// doubt, so then the source is read twice.
	summary, err := k.list(ctx, &b)
	if err == nil && summary.Paged() && doubtSoFar != NoDoubt {
		summary, err = k.list(ctx, &b)
	}
	k.attempted = time.Now()
	if err != nil {
		k.noteFailure(ctx, err)
		return false
	}

	doubt := NoDoubt
	switch {
	case tooEarly:
		doubt = MissedCreate
	case !k.isCalmSince(disturbedAt):
		doubt = Interrupted
	}
	k.knowledge.install(b.snapshot(began, k.attempted), doubt, nil)
	k.sourceError.Store(nil)
	k.log.Debug("the guard has read its source",
		zap.Int("ids", summary.IDs), zap.Int("pages", summary.Pages), zap.Duration("took", k.attempted.Sub(began)))
	return true
}

// build is the next snapshot in the making.
type build struct {
	version  string
	listings []*filter.Listing
	unlisted map[filter.Key]struct{} // created before the build, and not met in it so far
}

func (k *keeper) list(ctx context.Context, b *build) (source.Summary, error) {
	expected := 0
	if b.listings != nil {
		expected = b.listings[0].Len()
	}
	builder := filter.NewBuilder(k.falsePositives/2, expected) // either of two listings can give a false positive
	summary, err := k.source.Load().Read(ctx, func(id string) {
		var room [2]filter.Key
		for _, key := range filter.AppendListed(room[:0], id) {
			builder.Add(key)
			delete(b.unlisted, key)
		}
	})
	if err != nil {
		return summary, err
	}
	listings := []*filter.Listing{builder.Listing()}
	if b.listings != nil && b.listings[0].Digest() != listings[0].Digest() {
		listings = append(listings, b.listings[0])
	}
	b.listings = listings
	return summary, nil
}

func (b *build) snapshot(began, ended time.Time) *snapshot.Snapshot {
	return &snapshot.Snapshot{
		About:    snapshot.About{Version: b.version, Listed: ended, Took: ended.Sub(began)},
		Listings: b.listings,
		Unlisted: slices.Sorted(maps.Keys(b.unlisted)),
	}
}

func (k *keeper) noteFailure(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	text := err.Error()
	if last := k.sourceError.Swap(&text); last == nil || *last != text {
		k.log.Warn("the guard cannot read its source", zap.Error(err))
	}
}
