package proxy

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"forecache/store"
)

func TestADownloadPastTheLimitGivesItsRoomBack(t *testing.T) {
	const limit = 4 * smallBody
	room, body := newBuffers(0), strings.Repeat("0123456789", limit)
	s := newSpool(&http.Response{ContentLength: -1, Body: io.NopCloser(strings.NewReader(body))}, limit, room)
	s.wait(time.Minute)
	if _, err := s.collected(); !errors.Is(err, store.ErrTooLarge) || room.reserve(room.size, false) {
		t.Fatalf("the spool ended with %v, or has taken no room", err)
	}
	follower := s.follow()
	defer follower.Close()
	s.release()

	start := make([]byte, 2*limit)
	if _, err := io.ReadFull(follower, start); err != nil || !room.reserve(room.size, false) {
		t.Fatalf("error %v, or the room is still taken though the follower is past what was collected", err)
	}
	if rest, err := io.ReadAll(follower); err != nil || string(start)+string(rest) != body {
		t.Errorf("error %v, or the follower got another body", err)
	}
}
