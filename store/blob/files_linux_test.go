package blob

import (
	"bytes"
	"io"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestABlobReadsTheSameFromAFile(t *testing.T) {
	files := NewFiles()
	rapid.Check(t, func(t *rapid.T) {
		data := make([]byte, rapid.IntRange(32<<10, 128<<10).Draw(t, "size"))
		_, _ = rand.NewChaCha8([32]byte{byte(len(data))}).Read(data)
		moved, ok := files.Move(Of(data))
		if !ok || moved.File() == nil {
			t.Fatal("no file was made")
		}
		for _, b := range []Blob{Of(data), moved} {
			read, _ := io.ReadAll(b.Reader())
			if b.Len() != len(data) || !bytes.Equal(b.Bytes(), data) || !bytes.Equal(read, data) {
				t.Fatalf("with file %v, the bytes differ", b.File())
			}
		}
	})
}

func TestFilesAreLimitedAndGiveTheirRoomBack(t *testing.T) {
	files, body := &Files{limit: 1}, Of(make([]byte, 64<<10))
	first, _ := files.Move(body)
	if second, ok := files.Move(body); ok || second != body || files.Bytes() != int64(body.Len()) {
		t.Errorf("past the limit, got %v with %d bytes in files", second, files.Bytes())
	}
	runtime.KeepAlive(first)
	for files.Bytes() > 0 {
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
	if _, ok := files.Move(body); !ok {
		t.Error("a file that was let go still counts")
	}
}
