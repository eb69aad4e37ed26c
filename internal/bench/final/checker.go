package final

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	groups    = 12
	groupSize = 4
	items     = groups * groupSize
)

// item is a value at the origin that only goes up. It can be read at its own path, and in its group's list.
type item int

func (i item) group() int { return int(i) / groupSize }

func (i item) listPath() string {
	kinds := []string{"plain", "through", "brief"}
	return fmt.Sprintf("/%s/%d", kinds[i.group()%len(kinds)], i.group())
}

func (i item) path() string { return fmt.Sprintf("%s/%d", i.listPath(), i) }

type versions [items]int

// checker is the origin, and the judge of what is read through the fleet: no read may return a version older than
// one whose write or purge was answered before the read began.
type checker struct {
	slowest time.Duration // of the origin's answers

	mu       sync.Mutex
	current  versions
	answered versions
	held     *versions // during an outage, what had been answered before it
	reads    int
	hits     int
	stale    int
	example  string
}

// ServeHTTP reads first and waits afterwards, so that writes overtake fetches in flight.
func (c *checker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var group int
	var one item
	_, numbers, _ := strings.Cut(r.URL.Path[1:], "/")
	parts, _ := fmt.Sscanf(numbers, "%d/%d", &group, &one) // a list has one part, and an item two
	if r.Method == http.MethodPut {
		fmt.Fprint(w, c.change(one))
		return
	}
	body := make(map[item]int)
	c.mu.Lock()
	for i, version := range c.current {
		if item(i).group() == group && (parts == 1 || item(i) == one) {
			body[item(i)] = version
		}
	}
	c.mu.Unlock()
	if delay := rand.N(c.slowest); rand.N(10) == 0 {
		time.Sleep(delay)
	} else {
		time.Sleep(delay / 20)
	}
	_ = json.NewEncoder(w).Encode(body) // a failure shows at the reader
}

func (c *checker) change(i item) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current[i]++
	return c.current[i]
}

func (c *checker) acknowledge(i item, version int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answered[i] = max(c.answered[i], version)
}

// allowOutage holds reads, until resume, only to the writes answered so far. That is the promise's stated limit.
func (c *checker) allowOutage() (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		c.held = new(c.answered)
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.held = nil
	}
}

func (c *checker) least() versions {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held != nil {
		return *c.held
	}
	return c.answered
}

// read judges one answer. Its error is for a read that failed, not for one that was stale.
func (c *checker) read(ctx context.Context, s *stage, url string) (time.Duration, error) {
	least := c.least()
	answer := s.client.Get(ctx, url)
	if err := answer.Expect(http.StatusOK); err != nil {
		return 0, err
	}
	var got map[item]int
	if err := json.Unmarshal([]byte(answer.Body), &got); err != nil || len(got) == 0 {
		return 0, fmt.Errorf("%s gave %q", url, answer.Body)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.reads++
	if answer.Hit() {
		c.hits++
	}
	for i, version := range got {
		if version < least[i] {
			c.stale++
			c.example = fmt.Sprintf("%s gave version %d of item %d after %d was answered (%s)",
				url, version, i, least[i], answer.CacheStatus())
			break
		}
	}
	return answer.Elapsed, nil
}
