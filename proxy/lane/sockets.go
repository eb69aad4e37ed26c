package lane

import (
	"maps"
	"slices"
	"sync"
)

// sockets is the set of a Server's open connections.
type sockets struct {
	mu      sync.Mutex
	open    map[*socket]bool // true for those that a shutdown waits for
	awaited int
	settled chan struct{} // made by the first call of whenSettled; closed, and then kept, once awaited is zero
}

// add enters s unless there are limit already, and returns how many there were.
func (set *sockets) add(s *socket, limit int) (before int) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if before = len(set.open); before < limit {
		set.open[s] = true
		set.awaited++
	}
	return before
}

// detach keeps a shutdown from waiting for s: a hijacked connection has no end that the Server could wait for.
func (set *sockets) detach(s *socket) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.stopAwaiting(s)
}

func (set *sockets) remove(s *socket) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.stopAwaiting(s)
	delete(set.open, s)
}

func (set *sockets) stopAwaiting(s *socket) {
	if !set.open[s] {
		return
	}
	set.open[s] = false
	if set.awaited--; set.awaited == 0 && set.settled != nil {
		close(set.settled)
	}
}

// whenSettled returns a channel that is closed once nothing is left to wait for. No socket may be added afterwards.
func (set *sockets) whenSettled() <-chan struct{} {
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.settled == nil {
		set.settled = make(chan struct{})
		if set.awaited == 0 {
			close(set.settled)
		}
	}
	return set.settled
}

func (set *sockets) all() []*socket {
	set.mu.Lock()
	defer set.mu.Unlock()
	return slices.Collect(maps.Keys(set.open))
}

func (set *sockets) count() int {
	set.mu.Lock()
	defer set.mu.Unlock()
	return len(set.open)
}
