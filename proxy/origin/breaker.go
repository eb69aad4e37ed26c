package origin

import (
	"net/http"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

// Each server has a breaker, and the origin is down when all of them are open.
//
// Clients choose their requests, so no number of failed ones proves anything about a server: one URL may be broken,
// or someone may be provoking errors. A run of failures therefore only starts a health check, a request that no
// client has shaped, and only that check's failure opens the breaker. Any good answer closes it.
const (
	// The failures in a row that start a check. Where other servers can take the load, suspicion is cheap.
	failuresAlone       = 10
	failuresAmongOthers = 2

	// checkPath is not meant to exist: a 404 shows that the server is alive, and costs it nothing.
	checkPath     = "/.forecache-health"
	checkInterval = 500 * time.Millisecond

	// trialInterval spaces the real requests given to a server that is down when no other is up. They bring back
	// a server behind a gateway that answers 503 for paths it does not know.
	trialInterval = 250 * time.Millisecond
)

// server is one of the origin's URLs.
type server struct {
	scheme, host, base string

	busy      atomic.Int32 // requests that await the head of their answer
	failures  atomic.Int64 // since the last good answer
	down      atomic.Bool
	watched   atomic.Bool
	nextTrial atomic.Pointer[time.Time]
}

func (s *server) String() string { return s.scheme + "://" + s.host }

// takeTrial reports whether the caller's request is the one that may try the server now.
func (s *server) takeTrial() bool {
	due, now := s.nextTrial.Load(), time.Now()
	if due != nil && now.Before(*due) {
		return false
	}
	return s.nextTrial.CompareAndSwap(due, new(now.Add(trialInterval)))
}

// unavailable reports whether a status says that the server cannot serve. A 500 does not: the application ran, and
// some answer so for every path that they do not know.
func unavailable(status int) bool {
	return status == http.StatusBadGateway || status == http.StatusServiceUnavailable ||
		status == http.StatusGatewayTimeout
}

// judge records what an attempt says about its server, and reports whether the server failed.
func (p *Pool) judge(s *server, resp *http.Response, err *Error) (failed bool) {
	switch {
	case err != nil && err.clientsFault():
		return false
	case err == nil && !unavailable(resp.StatusCode):
		p.answers.Add(1)
		p.markUp(s)
		return false
	}
	s.failures.Add(1)
	if p.suspect(s) && s.watched.CompareAndSwap(false, true) {
		p.startWatching(s)
	}
	return true
}

func (p *Pool) suspect(s *server) bool {
	if len(p.servers) == 1 {
		return s.failures.Load() >= failuresAlone
	}
	return s.failures.Load() >= failuresAmongOthers
}

func (p *Pool) markUp(s *server) {
	if s.failures.Load() != 0 {
		s.failures.Store(0)
	}
	if s.down.Load() && s.down.CompareAndSwap(true, false) {
		p.log.Info("origin server is back", zap.Stringer("server", s))
	}
}

func (p *Pool) markDown(s *server, cause error) {
	s.nextTrial.Store(new(time.Now().Add(trialInterval)))
	if s.down.CompareAndSwap(false, true) {
		p.log.Warn("origin server is down; calls to it are paused", zap.Stringer("server", s), zap.Error(cause))
	}
}

func (p *Pool) startWatching(s *server) {
	p.closing.Lock()
	defer p.closing.Unlock()
	if p.life.Err() == nil {
		p.watchers.Go(func() { p.watch(s) })
	}
}

// watch checks a server until it is above suspicion. It always ends with a pause, so that failing requests cannot
// multiply the checks.
func (p *Pool) watch(s *server) {
	defer s.watched.Store(false)
	for p.suspect(s) || s.down.Load() {
		switch err := p.check(s); {
		case p.life.Err() != nil:
			return
		case err == nil:
			p.markUp(s)
		case p.suspect(s) && !s.down.Load(): // no client got a good answer meanwhile
			p.markDown(s, err)
		}
		select {
		case <-p.life.Done():
			return
		case <-time.After(checkInterval):
		}
	}
}

func (p *Pool) check(s *server) error {
	req := &http.Request{
		Method: http.MethodHead,
		URL:    URL(s.base + checkPath),
		Header: http.Header{"User-Agent": {"forecache-health"}},
	}
	resp, err := p.send(p.life, s, req, nil)
	if err != nil {
		return err
	}
	resp.Body.Close()
	if unavailable(resp.StatusCode) {
		return statusError(resp.StatusCode)
	}
	return nil
}
