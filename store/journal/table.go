package journal

import (
	"iter"
	"sync"
	"sync/atomic"

	"forecache/policy"
)

// buckets is the size of table.touched: 64 KiB, small enough to stay in a core's cache.
const buckets = 1 << 13

// table remembers when each name was last purged. It has one writer at a time, which holds Journal.mu.
type table struct {
	limits limits
	view   atomic.Pointer[view]

	// touched holds the tick of the latest purge of any name in a bucket, and is written before the view that has
	// that tick. It lets a hit skip the lock while other names are purged.
	touched [buckets]atomic.Uint64

	mu         sync.RWMutex // guards the rest, and keeps it in step with the view
	young, old purges       // by offset. When young is full, old is forgotten and young takes its place.
	aged       Position     // where old ends
	floor      Position     // purges up to here are forgotten
	kept       purges       // by tick: this instance's purges that the log does not have yet
}

// view is where the table stands. It is replaced, never changed.
type view struct {
	at      Position
	restart uint64 // the tick of the last restart, which touched knows nothing of
}

// purges holds, for each name, when it was last purged in either way.
type purges map[policy.Name]struct{ hard, soft uint64 }

func (p purges) add(it item, when uint64) {
	last := p[it.name]
	if it.kind == hardItem {
		last.hard = when
	} else {
		last.soft = when
	}
	p[it.name] = last
}

// since says what has happened to a name after the given time.
func (p purges) since(when uint64, name policy.Name) Verdict {
	switch last := p[name]; {
	case last.hard > when:
		return HardPurged
	case last.soft > when:
		return SoftPurged
	default:
		return Valid
	}
}

func newTable(l limits) *table {
	t := &table{limits: l, kept: make(purges)}
	t.view.Store(&view{})
	t.restart(newEpoch(), 0)
	return t
}

func (t *table) position() Position { return t.view.Load().at }

// change runs edit on the view of the next tick, and publishes it.
func (t *table) change(edit func(next *view)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := *t.view.Load()
	next.at.tick++
	edit(&next)
	next.at.keeping = len(t.kept) > 0
	t.view.Store(&next)
}

// restart forgets the log, and goes on from a point in it of which nothing earlier is known.
func (t *table) restart(epoch, offset uint64) {
	t.change(func(next *view) {
		next.at.epoch, next.at.offset, next.restart = epoch, offset, next.at.tick
		t.young, t.old, t.aged, t.floor = make(purges), nil, next.at, next.at
	})
}

// apply takes in the log's next entry, which ends at the given offset.
func (t *table) apply(items iter.Seq[item], end uint64) {
	t.change(func(next *view) {
		if len(t.young) >= t.limits.names {
			t.young, t.old, t.aged, t.floor = make(purges), t.young, t.position(), t.aged
		}
		next.at.offset = end
		for it := range items {
			if it.kind != noteItem {
				t.young.add(it, end)
				t.bucket(it.name).Store(next.at.tick)
			}
		}
	})
}

// keep takes in purges that could not be published. Too many turn into one purge of everything.
func (t *table) keep(items iter.Seq[item]) {
	t.change(func(next *view) {
		for it := range items {
			if it.kind == noteItem {
				continue
			}
			if _, known := t.kept[it.name]; !known && len(t.kept) >= t.limits.keptNames {
				t.kept, it = make(purges), item{kind: hardItem, name: policy.Everything}
			}
			t.kept.add(it, next.at.tick)
			t.bucket(it.name).Store(next.at.tick)
		}
	})
}

// keptItems yields the purges to publish. Only the table's writer may use it.
func (t *table) keptItems(yield func(item) bool) {
	if t.kept[policy.Everything].hard != 0 {
		yield(item{kind: hardItem, name: policy.Everything})
		return
	}
	for name, last := range t.kept {
		next := item{kind: softItem, name: name}
		if last.hard != 0 {
			next.kind = hardItem
		}
		if !yield(next) {
			return
		}
	}
}

// dropKept is for when the log has all the kept purges, and the table has taken them in from there.
func (t *table) dropKept() {
	t.change(func(*view) { t.kept = make(purges) })
}

func (t *table) bucket(name policy.Name) *atomic.Uint64 { return &t.touched[name%buckets] }
