package filter

import (
	"bytes"
	"io"
	"iter"
	"slices"
)

// OverflowSize is the length of an Overflow in bytes. It has 1% of false positives at 3 million keys.
const OverflowSize = 4 << 20

const overflowHashes = 4

// Overflow is a Bloom filter of one fixed size, so that it takes any number of keys and any two can be joined. The
// price is that its false positives grow without bound. It is immutable, and nil is the empty one.
type Overflow struct {
	bits   []byte
	digest Digest
}

func newOverflow(bits []byte) *Overflow { return &Overflow{bits, DigestOf(bytes.NewReader(bits))} }

// ParseOverflow takes ownership of what WriteTo wrote.
func ParseOverflow(b []byte) (*Overflow, error) {
	if len(b) != OverflowSize {
		return nil, ErrDamaged
	}
	return newOverflow(b), nil
}

// placesOf yields the byte and the mask of each of a key's bits. A key is a hash already, so its halves serve as two.
func placesOf(key Key) iter.Seq2[uint32, byte] {
	return func(yield func(uint32, byte) bool) {
		for i := range uint32(overflowHashes) {
			if bit := uint32(key) + i*uint32(key>>32|1); !yield(bit/8%OverflowSize, 1<<(bit%8)) {
				return
			}
		}
	}
}

// Has reports whether the key may have been added. It is never false for one that was.
func (o *Overflow) Has(key Key) bool {
	if o == nil {
		return false
	}
	for at, mask := range placesOf(key) {
		if o.bits[at]&mask == 0 {
			return false
		}
	}
	return true
}

// With returns a filter that also has the keys.
func (o *Overflow) With(keys []Key) *Overflow {
	bits := make([]byte, OverflowSize)
	if o != nil {
		copy(bits, o.bits)
	}
	for _, key := range keys {
		for at, mask := range placesOf(key) {
			bits[at] |= mask
		}
	}
	return newOverflow(bits)
}

// Join returns a filter that has the keys of both.
func (o *Overflow) Join(other *Overflow) *Overflow {
	switch {
	case o == nil:
		return other
	case other == nil || other.digest == o.digest:
		return o
	}
	bits := slices.Clone(o.bits)
	for i, b := range other.bits {
		bits[i] |= b
	}
	return newOverflow(bits)
}

// Digest identifies the filter's encoded form. That of nil is zero.
func (o *Overflow) Digest() Digest {
	if o == nil {
		return Digest{}
	}
	return o.digest
}

// WriteTo writes the bits of a filter that is not nil.
func (o *Overflow) WriteTo(w io.Writer) (int64, error) { return bytes.NewReader(o.bits).WriteTo(w) }
