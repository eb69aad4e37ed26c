package bloom

import (
	"maps"
	"slices"

	"forecache/bloom/filter"
	"forecache/bloom/snapshot"
)

// Doubt says why a filter may lack a real ID. A strict guard works as probe while there is any.
type Doubt string

// The reasons for doubt.
const (
	NoDoubt       Doubt = ""
	NotLoaded     Doubt = "the source has not been read yet"
	SourceChanged Doubt = "the source has changed since it was read"
	Overdue       Doubt = "the source has not been read for too long"
	MissedCreate  Doubt = "an ID may have been created that the guard did not learn"
	Interrupted   Doubt = "this instance may have missed a part of the journal"
	TooManyNew    Doubt = "more than 500,000 new IDs are not in the source"
)

// maxUnlisted bounds the created IDs that a strict guard holds until the source lists them.
const maxUnlisted = 500_000

// view is a snapshot and all that has happened since. Its doubt never ends: a rebuild makes a new view, which is told
// of everything from before the first page is asked for.
type view struct {
	*snapshot.Snapshot
	created map[filter.Key]struct{}
	doubt   Doubt
}

func newView(doubt Doubt) *view {
	return &view{Snapshot: &snapshot.Snapshot{}, created: map[filter.Key]struct{}{}, doubt: doubt}
}

func (v *view) has(key filter.Key) bool {
	_, created := v.created[key]
	return created || v.Has(key)
}

// add holds on to a key even if a listing has it. That may be a false positive, or an ID that was deleted and is now
// created again, and in both cases the next listing can lack it.
func (v *view) add(key filter.Key) {
	if len(v.created)+len(v.Unlisted) >= maxUnlisted {
		v.raise(TooManyNew)
		return
	}
	v.created[key] = struct{}{}
}

// raise keeps the first doubt, unless that is an interruption, which a replay of the journal might have ended.
func (v *view) raise(doubt Doubt) {
	if v.doubt == NoDoubt || v.doubt == Interrupted {
		v.doubt = doubt
	}
}

// unlisted returns, unsorted, the keys that are not known to be in a listing.
func (v *view) unlisted() []filter.Key {
	return slices.AppendSeq(slices.Clone(v.Unlisted), maps.Keys(v.created))
}

func sortedSet(keys []filter.Key) []filter.Key {
	slices.Sort(keys)
	return slices.Compact(keys)
}
