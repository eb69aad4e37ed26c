package filter

import (
	"maps"
	"slices"
)

// Recent is an exact set that stays within a bound by forgetting its older half.
type Recent struct {
	half         int
	newer, older map[Key]struct{}
}

// NewRecent returns a set that holds at most limit keys, and always the last limit/2.
func NewRecent(limit int) *Recent {
	return &Recent{half: limit / 2, newer: map[Key]struct{}{}, older: map[Key]struct{}{}}
}

// Add remembers the key.
func (r *Recent) Add(key Key) {
	if len(r.newer) >= r.half {
		r.Age()
	}
	r.newer[key] = struct{}{}
}

// Has reports whether the key is still remembered.
func (r *Recent) Has(key Key) bool {
	_, ok := r.newer[key]
	if !ok {
		_, ok = r.older[key]
	}
	return ok
}

// Remove forgets the key.
func (r *Recent) Remove(key Key) {
	delete(r.newer, key)
	delete(r.older, key)
}

// Age forgets the keys that have not been added since the call before.
func (r *Recent) Age() {
	clear(r.older)
	r.newer, r.older = r.older, r.newer
}

// Len is the number of keys held. One that was added in both halves counts twice.
func (r *Recent) Len() int { return len(r.newer) + len(r.older) }

// Keys returns a copy of the keys, the older half first.
func (r *Recent) Keys() []Key {
	keys := slices.AppendSeq(make([]Key, 0, r.Len()), maps.Keys(r.older))
	return slices.AppendSeq(keys, maps.Keys(r.newer))
}
