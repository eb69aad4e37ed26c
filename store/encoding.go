package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"forecache/policy"
	"forecache/store/blob"
)

// A record in Redis is one value:
//
//	version | when it was requested, as 16 digits of microseconds | fields | CRC-32C of all before
//
// The scripts read the digits to tell records apart and to order them. Any change to the fields needs a new version,
// and a value of another version is a miss.
const (
	version      = 2
	labelLength  = 1 + 16
	sumLength    = crc32.Size
	maxPlainBody = 1 << 30
)

var errUndecodable = errors.New("the value is not a record of this version")

// label is the start of the record's value, or "" for a nil record.
func (r *Record) label() string {
	if r == nil {
		return ""
	}
	return fmt.Sprintf("%c%016d", version, time.Duration(r.Requested).Microseconds())
}

// numbers lists the fields that are stored as integers, for encoding and decoding alike.
func (r *Record) numbers() [8]*int64 {
	return [...]*int64{
		(*int64)(&r.Requested), (*int64)(&r.Delta), (*int64)(&r.Born), (*int64)(&r.Lifetime), (*int64)(&r.Expiry),
		(*int64)(&r.Until), (*int64)(&r.WhileRevalidate), (*int64)(&r.IfError),
	}
}

func (r *Record) flags(b *Bodies) [4]*bool {
	return [...]*bool{&r.Public, &r.MayBeStale, &r.Head.OwnETag, &b.compressible}
}

// encode leaves out the plain body if there is a zstd one.
func (r *Record) encode() []byte {
	var bodies Bodies
	if held := r.Bodies(); held != nil {
		bodies = *held
	}
	plainLength := bodies.Plain().Len()
	if bodies.Has(policy.Zstd) {
		bodies.in[policy.Identity] = blob.Blob{}
	}
	b := make([]byte, 0, r.Size()-plainLength+bodies.Plain().Len())
	b = append(b, r.label()...)
	for _, n := range [...]int{
		int(r.Kind), r.Status, int(r.Head.about), int(r.Head.rest), int(r.Head.added),
		plainLength, len(r.Names), len(r.Vary),
	} {
		b = binary.AppendVarint(b, int64(n))
	}
	for _, n := range r.numbers() {
		b = binary.AppendVarint(b, *n)
	}
	for _, flag := range r.flags(&bodies) {
		b = append(b, 0)
		if *flag {
			b[len(b)-1] = 1
		}
	}
	for _, name := range r.Names {
		b = binary.LittleEndian.AppendUint64(b, uint64(name))
	}
	for _, name := range r.Vary {
		b = appendSized(b, name)
	}
	b = appendSized(appendSized(appendSized(b, r.Reason.String()), r.Head.lines), r.Head.ETag)
	for _, body := range bodies.in {
		b = appendSized(b, body.Bytes())
	}
	b, _ = r.Stamp.Began.AppendBinary(b) // cannot fail
	return binary.LittleEndian.AppendUint32(b, checksum(b))
}

func appendSized[T string | []byte](b []byte, data T) []byte {
	return append(binary.AppendVarint(b, int64(len(data))), data...)
}

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

// decode returns a record that shares no memory with value.
func (s *Store) decode(value []byte) (*Record, error) {
	end := len(value) - sumLength
	if end < labelLength || value[0] != version || binary.LittleEndian.Uint32(value[end:]) != checksum(value[:end]) {
		return nil, errUndecodable
	}
	in := &cursor{rest: value[labelLength:end]}
	r := &Record{Kind: Kind(in.below(kinds)), Status: in.below(1000)}
	r.Head.about, r.Head.rest, r.Head.added = uint32(in.below(end)), uint32(in.below(end)), uint32(in.below(end))
	bodies, plainLength := new(Bodies), in.below(maxPlainBody)
	r.Names, r.Vary = make([]policy.Name, in.below(end/8)), make(policy.Vary, in.below(end))
	for _, n := range r.numbers() {
		*n = in.number()
	}
	for _, flag := range r.flags(bodies) {
		*flag = in.number() != 0
	}
	for i := range r.Names {
		r.Names[i] = policy.Name(in.uint64())
	}
	for i := range r.Vary {
		r.Vary[i] = string(in.sized())
	}
	r.Reason = policy.ParseReason(string(in.sized()))
	r.Head.lines, r.Head.ETag = string(in.sized()), string(in.sized())
	for coding := range bodies.in {
		bodies.in[coding] = blob.Of(bytes.Clone(in.sized()))
	}
	if r.Kind == Answer {
		r.SetBodies(bodies)
	}

	h := &r.Head
	if in.failed || h.about > h.rest || h.rest > h.added || int(h.added) > len(h.lines) ||
		r.Stamp.Began.UnmarshalBinary(in.rest) != nil || !s.restorePlain(bodies, plainLength) {
		return nil, errUndecodable
	}
	return r, nil
}

func (s *Store) restorePlain(bodies *Bodies, length int) bool {
	if bodies.Has(policy.Zstd) {
		plain, err := s.compressor.unzstd.DecodeAll(bodies.in[policy.Zstd].Bytes(), make([]byte, 0, length))
		if err != nil {
			return false
		}
		bodies.in[policy.Identity] = blob.Of(plain)
	}
	return bodies.Plain().Len() == length
}

// cursor reads fields. After its first failure it returns zeros.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) fail() { c.rest, c.failed = nil, true }

func (c *cursor) number() int64 {
	n, size := binary.Varint(c.rest)
	if size <= 0 {
		c.fail()
		return 0
	}
	c.rest = c.rest[size:]
	return n
}

func (c *cursor) below(limit int) int {
	n := c.number()
	if n < 0 || n >= int64(limit) {
		c.fail()
		return 0
	}
	return int(n)
}

func (c *cursor) take(n int) []byte {
	if n > len(c.rest) {
		c.fail()
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) uint64() uint64 {
	if b := c.take(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// sized returns nil for an empty field.
func (c *cursor) sized() []byte {
	if n := c.below(len(c.rest)); n > 0 {
		return c.take(n)
	}
	return nil
}
