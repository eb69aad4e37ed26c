package policy

import "github.com/cespare/xxhash/v2"

// Name is something that a purge can name and a record can carry: a URL, a path, a prefix, a route or a tag.
// It is a hash, so it has a fixed size and shows no secret. A collision costs a miss, never a wrong answer.
type Name uint64

// Everything is the name that every record carries.
const Everything Name = 0

// TagName names the records that carry a tag.
func TagName(tag string) Name { return nameOf("tag:", tag) }

// Name names the route's records.
func (r *Route) Name() Name { return nameOf("route:", r.Label()) }

func nameOf(kind, text string) Name { return Name(xxhash.Sum64String(kind + text)) }
