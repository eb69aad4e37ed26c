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
	zstdWindow = 1 << 20
	// maxZstdWindow is the most that HTTP allows (RFC 9659).
	maxZstdWindow = 8 << 20
)

// ErrTooLarge is the error of a body that expands past its limit.
var ErrTooLarge = errors.New("the body expands past its limit")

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

// compress returns the body in a coding other than Identity, with no spare capacity.
func (c *compressor) compress(body []byte, coding policy.Coding) []byte {
	if coding == policy.Zstd {
		return bytes.Clone(c.zstd.EncodeAll(body, nil))
	}
	w := <-c.gzips
	defer func() { c.gzips <- w }()
	var out bytes.Buffer
	w.Reset(&out)
	_, _ = w.Write(body) // writes to a buffer cannot fail
	_ = w.Close()
	return bytes.Clone(out.Bytes())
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
