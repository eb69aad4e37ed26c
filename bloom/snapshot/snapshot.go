// Package snapshot keeps a guard's filter in Redis, so that one instance reads the source for the whole fleet.
//
// A small manifest names the snapshot's parts by their digests, and each part is stored in chunks under its digest.
// A part that an instance already holds is not fetched again. Any key may be evicted, which only costs a rebuild.
package snapshot

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"forecache/bloom/filter"
)

// Snapshot is what a guard knew at one position in the journal. It is immutable.
type Snapshot struct {
	About
	Listings []*filter.Listing // the last two, the newer first; one if they are alike
	Unlisted []filter.Key      // sorted: IDs that are known in other ways
	Overflow *filter.Overflow  // IDs that there was no room for in Unlisted; usually nil
}

// Has reports whether the key is known: it may be in a listing, or is unlisted. The overflow is too vague to count.
func (s *Snapshot) Has(key filter.Key) bool {
	for _, listing := range s.Listings {
		if listing.Has(key) {
			return true
		}
	}
	_, found := slices.BinarySearch(s.Unlisted, key)
	return found
}

// Size is the memory that the filters take, in bytes.
func (s *Snapshot) Size() int64 {
	size := s.Overflow.Digest().Size
	for _, listing := range s.Listings {
		size += listing.Digest().Size
	}
	return size
}

// About says where a snapshot comes from.
type About struct {
	Version  string        `json:"version"`  // of the settings, and of the content of an ID file
	Position []byte        `json:"position"` // the journal's notes up to here are in the snapshot
	Complete bool          `json:"complete"` // no ID had been missed at that position
	Listed   time.Time     `json:"listed"`   // when the source was last read to its end
	Took     time.Duration `json:"took"`     // to read it
}

// Manifest describes a published snapshot.
type Manifest struct {
	About
	Listings []filter.Digest `json:"listings"`
	Unlisted filter.Digest   `json:"unlisted"`
	Overflow filter.Digest   `json:"overflow,omitzero"`

	// Sum tells one manifest from another.
	Sum uint64 `json:"-"`
}

const (
	format      = 1
	headSize    = 1 + 8 // the format and the checksum
	maxListings = 2
	maxPart     = 2 << 30
)

func (m *Manifest) parts() []filter.Digest {
	return append(slices.Clone(m.Listings), m.Unlisted, m.Overflow)
}

func (m *Manifest) encode() ([]byte, error) {
	text, err := json.Marshal(m)
	m.Sum = xxhash.Sum64(text)
	return append(binary.BigEndian.AppendUint64([]byte{format}, m.Sum), text...), err
}

// decodeManifest returns nil for anything but a whole manifest of this format.
func decodeManifest(b []byte) *Manifest {
	if len(b) < headSize || b[0] != format {
		return nil
	}
	m := &Manifest{Sum: xxhash.Sum64(b[headSize:])}
	if m.Sum != binary.BigEndian.Uint64(b[1:]) || json.Unmarshal(b[headSize:], m) != nil {
		return nil
	}
	oversized := func(part filter.Digest) bool { return part.Size < 0 || part.Size > maxPart }
	if len(m.Listings) > maxListings || slices.ContainsFunc(m.parts(), oversized) {
		return nil
	}
	return m
}

func digestOfBytes(b []byte) filter.Digest { return filter.DigestOf(bytes.NewReader(b)) }
