package filter

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/bits-and-blooms/bloom/v3"
	"github.com/cespare/xxhash/v2"
)

// Digest is the length and checksum of some bytes.
type Digest struct {
	Size int64  `json:"size"`
	Sum  uint64 `json:"sum"`
}

// DigestOf returns the digest of what content writes.
func DigestOf(content io.WriterTo) Digest {
	hash := xxhash.New()
	size, _ := content.WriteTo(hash) // a hash takes every write
	return Digest{Size: size, Sum: hash.Sum64()}
}

// ErrDamaged says that encoded bytes are not what was written.
var ErrDamaged = errors.New("the filter is damaged")

const (
	wordSize     = 8
	wordsPerCopy = 4096
	maxHashes    = 64
	maxLayers    = 64
)

// WriteTo writes the listing as big-endian words: the number of IDs and of layers, and then for each layer the number
// of hashes, the number of words, and the words. The library's own form is not used because its reader allocates
// whatever length the data claims.
func (l *Listing) WriteTo(w io.Writer) (int64, error) {
	parts := [][]uint64{{uint64(l.count), uint64(len(l.layers))}}
	for _, layer := range l.layers {
		words := layer.BitSet().Words()
		parts = append(parts, []uint64{uint64(layer.K()), uint64(len(words))})
		parts = slices.AppendSeq(parts, slices.Chunk(words, wordsPerCopy))
	}
	var written int64
	var buf []byte
	for _, part := range parts {
		buf, _ = binary.Append(buf[:0], binary.BigEndian, part) // fails only for types without a fixed size
		n, err := w.Write(buf)
		if written += int64(n); err != nil {
			return written, err
		}
	}
	return written, nil
}

// ReadListing reads a listing that has the given digest. It allocates little more than the digest's size.
func ReadListing(r io.Reader, want Digest) (*Listing, error) {
	hash := xxhash.New()
	in := wordReader{r: io.TeeReader(r, hash), left: max(want.Size, 0), buf: make([]byte, wordsPerCopy*wordSize)}
	head, err := in.read(2)
	if err != nil {
		return nil, err
	}
	if head[0] > uint64(want.Size)*8 || head[1] == 0 || head[1] > maxLayers {
		return nil, ErrDamaged
	}
	l := &Listing{count: int(head[0]), digest: want}
	for range head[1] {
		layer, err := in.layer()
		if err != nil {
			return nil, err
		}
		l.layers = append(l.layers, layer)
	}
	if in.left != 0 || hash.Sum64() != want.Sum {
		return nil, ErrDamaged
	}
	return l, nil
}

type wordReader struct {
	r    io.Reader
	left int64
	buf  []byte
}

func (in *wordReader) layer() (*bloom.BloomFilter, error) {
	head, err := in.read(2)
	if err != nil {
		return nil, err
	}
	if head[0] == 0 || head[0] > maxHashes || head[1] == 0 {
		return nil, ErrDamaged
	}
	words, err := in.read(head[1])
	if err != nil {
		return nil, err
	}
	return bloom.From(words, uint(head[0])), nil
}

func (in *wordReader) read(n uint64) ([]uint64, error) {
	if n > uint64(in.left/wordSize) {
		return nil, ErrDamaged
	}
	in.left -= int64(n) * wordSize
	words := make([]uint64, n)
	for part := range slices.Chunk(words, wordsPerCopy) {
		buf := in.buf[:len(part)*wordSize]
		if _, err := io.ReadFull(in.r, buf); err != nil {
			return nil, err
		}
		for i := range part {
			part[i] = binary.BigEndian.Uint64(buf[i*wordSize:])
		}
	}
	return words, nil
}
