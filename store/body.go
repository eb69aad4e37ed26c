package store

import (
	"bytes"
	"errors"
	"io"
	"runtime"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"forecache/policy"
)

const (
	// minCompressed is the least size at which compression saves more than its own header lines cost.
	minCompressed = 256
	zstdWindow    = 1 << 20
	// maxZstdWindow is the most that HTTP allows (RFC 9659).
	maxZstdWindow = 8 << 20
)

// ErrTooLarge is the error of a body that expands past its limit.
var ErrTooLarge = errors.New("the body expands past its limit")

// Bodies is one body in each coding. Either all the compressed ones are there, or none is.
type Bodies [policy.Codings][]byte

// Compressed reports whether there is more than the Identity.
func (b *Bodies) Compressed() bool { return b[policy.Gzip] != nil }

// compressor holds the compressors' tables, which are large, and lets as many bodies at them as there are cores.
type compressor struct {
	gzips  chan *gzip.Writer
	zstd   *zstd.Encoder
	unzstd *zstd.Decoder
}

func newCompressor() *compressor {
	c := &compressor{gzips: make(chan *gzip.Writer, runtime.GOMAXPROCS(0))}
	for range cap(c.gzips) {
		c.gzips <- gzip.NewWriter(nil) // which allocates its tables on first use
	}
	// Only a bad option makes these fail.
	c.zstd, _ = zstd.NewWriter(nil,
		zstd.WithWindowSize(zstdWindow), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
	c.unzstd, _ = zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
	return c
}

// Compress returns the body in every coding, or alone if compression would gain less than a tenth.
func (s *Store) Compress(body []byte) Bodies {
	bodies := Bodies{policy.Identity: body}
	if len(body) < minCompressed {
		return bodies
	}
	small := s.compressor.zstd.EncodeAll(body, nil)
	if len(small) > len(body)-len(body)/10 {
		return bodies
	}
	bodies[policy.Zstd] = bytes.Clone(small) // without the spare capacity

	w := <-s.compressor.gzips
	defer func() { s.compressor.gzips <- w }()
	out := bytes.NewBuffer(small[:0])
	w.Reset(out)
	_, _ = w.Write(body) // writes to a buffer cannot fail
	_ = w.Close()
	bodies[policy.Gzip] = bytes.Clone(out.Bytes())
	return bodies
}

// Expand undoes the coding of a body from the origin. Past limit it returns what it has, and ErrTooLarge.
func Expand(body []byte, coding policy.Coding, limit int64) ([]byte, error) {
	var plain io.Reader
	switch coding {
	case policy.Gzip:
		r, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		plain = r
	case policy.Zstd:
		r, err := zstd.NewReader(bytes.NewReader(body),
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		defer r.Close()
		plain = r
	default:
		return body, nil
	}
	expanded, err := io.ReadAll(io.LimitReader(plain, limit+1))
	if int64(len(expanded)) > limit {
		return expanded[:limit], ErrTooLarge
	}
	return expanded, err
}
