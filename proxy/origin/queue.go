package origin

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// The most fetches that may wait for a slot.
const (
	maxQueuedClients    = 32768
	maxQueuedBackground = 4096
)

// Priority is the place of one fetch in the queue. The zero value is that of background work, which waits until no
// client does. A nil *Priority is that of a fetch that a client is waiting for.
type Priority struct {
	mu     sync.Mutex // taken before the queue's
	raised bool
	waiter *waiter
}

// Raise says that a client now waits for the fetch. It may be called at any time, and more than once.
func (p *Priority) Raise() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.raised && p.waiter != nil {
		p.waiter.promote()
	}
	p.raised = true
}

// Admit waits for one of the origin's max_concurrency slots. The caller gives it back by calling release, which may
// be called more than once.
//
// A long queue is no reason to fail while it moves, so the wait has no fixed end. The error is ErrBusy if the queue
// is full, or if the origin has answered nobody for as long as its timeout.
func (p *Pool) Admit(ctx context.Context, priority *Priority) (release func(), err error) {
	w, err := p.queue.join(priority)
	if err == nil && w != nil {
		err = p.await(ctx, w)
	}
	if err != nil {
		return nil, err
	}
	return sync.OnceFunc(p.queue.release), nil
}

func (p *Pool) await(ctx context.Context, w *waiter) error {
	patience := time.NewTicker(p.origin.Timeout)
	defer patience.Stop()
	for {
		answers := p.answers.Load()
		select {
		case <-w.admitted:
			return nil
		case <-ctx.Done():
			w.leave()
			return &Error{reason: Cause(ctx.Err())}
		case <-patience.C:
			if p.answers.Load() == answers {
				w.leave()
				return ErrBusy
			}
		}
	}
}

// queue is a semaphore with two lines, each first come, first served.
type queue struct {
	mu                  sync.Mutex
	slots, taken        int
	clients, background list.List // of *waiter
}

type waiter struct {
	queue    *queue
	line     *list.List // nil once it is admitted or has left
	place    *list.Element
	admitted chan struct{}
}

// join takes a slot, or else returns a place in a line.
func (q *queue) join(priority *Priority) (*waiter, error) {
	line, limit := &q.clients, maxQueuedClients
	if priority != nil {
		priority.mu.Lock()
		defer priority.mu.Unlock()
		if !priority.raised {
			line, limit = &q.background, maxQueuedBackground
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.taken < q.slots {
		q.taken++
		return nil, nil
	}
	if line.Len() >= limit {
		return nil, ErrBusy
	}
	w := &waiter{queue: q, line: line, admitted: make(chan struct{})}
	w.place = line.PushBack(w)
	if priority != nil {
		priority.waiter = w
	}
	return w, nil
}

// release hands the caller's slot straight to the next in line, so that a newcomer cannot take it.
func (q *queue) release() {
	q.mu.Lock()
	defer q.mu.Unlock()
	next := q.clients.Front()
	if next == nil {
		next = q.background.Front()
	}
	if next == nil {
		q.taken--
		return
	}
	w := next.Value.(*waiter)
	w.stepOut()
	close(w.admitted)
}

func (q *queue) size() (taken, waiting int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.taken, q.clients.Len() + q.background.Len()
}

// stepOut takes the waiter out of its line, and reports whether it was in one. The queue must be locked.
func (w *waiter) stepOut() bool {
	if w.line == nil {
		return false
	}
	w.line.Remove(w.place)
	w.line = nil
	return true
}

func (w *waiter) promote() {
	q := w.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.clients.Len() < maxQueuedClients && w.stepOut() {
		w.line, w.place = &q.clients, q.clients.PushBack(w)
	}
}

// leave gives up the waiter's place, or the slot that it was given at the same moment.
func (w *waiter) leave() {
	w.queue.mu.Lock()
	waiting := w.stepOut()
	w.queue.mu.Unlock()
	if !waiting {
		w.queue.release()
	}
}
