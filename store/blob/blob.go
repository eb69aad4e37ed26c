// Package blob holds the bytes of a body, on the heap or in a file in RAM. The kernel sends such a file to a socket
// without copying it, and the garbage collector needs no room on top of it.
package blob

import (
	"bytes"
	"io"
	"os"
	"unsafe"
)

// Blob is a run of bytes that never changes. The zero Blob is empty.
type Blob struct {
	data *byte // not a slice, whose capacity would make every record larger
	file *os.File
	size int
}

// Of returns a blob of data, which nobody may change afterwards.
func Of(data []byte) Blob { return Blob{data: unsafe.SliceData(data), size: len(data)} }

// Len returns the number of bytes.
func (b Blob) Len() int { return b.size }

// File returns the file that holds the bytes, or nil. It is shared, so it must be read at explicit offsets. It closes
// itself when nobody refers to it.
func (b Blob) File() *os.File { return b.file }

// Bytes returns the bytes, to be read only. Those in a file are copied, so a client that may be slow gets a Reader.
func (b Blob) Bytes() []byte {
	if b.file == nil {
		return unsafe.Slice(b.data, b.size)
	}
	data := make([]byte, b.size)
	if _, err := b.file.ReadAt(data, 0); err != nil {
		panic(err) // a file in RAM fails only where touching the heap would be fatal too
	}
	return data
}

// Reader returns a reader from the start, which makes no copy of the whole.
func (b Blob) Reader() io.ReadSeeker {
	if b.file == nil {
		return bytes.NewReader(b.Bytes())
	}
	return io.NewSectionReader(b.file, 0, int64(b.size))
}
