package demo

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	meanRate    = 120 // requests a second
	maxInFlight = 64
)

// visit is one request of the sample traffic.
type visit struct{ method, path, user, body string }

// Drive sends sample traffic to the proxy at the URL until ctx ends. It leaves alone what the tour reads.
func Drive(ctx context.Context, proxy string) {
	transport := &http.Transport{MaxIdleConnsPerHost: maxInFlight}
	defer transport.CloseIdleConnections()
	var visitors errgroup.Group
	visitors.SetLimit(maxInFlight)
	random := rand.New(rand.NewPCG(rand.Uint64(), 0))
	for start := time.Now(); ctx.Err() == nil; {
		// The rate swells and ebbs, so that the charts have a shape.
		rate := meanRate * (1 + 0.4*math.Sin(time.Since(start).Seconds()/6))
		time.Sleep(time.Duration(random.ExpFloat64() / rate * float64(time.Second)))
		v := nextVisit(random)
		visitors.TryGo(func() error { return v.send(ctx, transport, proxy) })
	}
	_ = visitors.Wait() // the requests that ctx cut short
}

func nextVisit(random *rand.Rand) visit {
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	popular := fmt.Sprint("/products/", 2+int(math.Pow(random.Float64(), 3)*(stocked-1)))
	user := pick("ann", "ben", "cy", "dee", "eli")
	switch percent := random.IntN(100); {
	case percent < 54:
		return visit{path: popular}
	case percent < 64:
		return visit{path: "/products"}
	case percent < 78:
		return visit{path: "/rates/" + pick("usd", "gbp", "jpy")}
	case percent < 86:
		return visit{path: "/me", user: user}
	case percent < 92:
		return visit{path: fmt.Sprint("/products/", 1_000_000+random.IntN(1_000_000))}
	case percent < 95:
		return visit{path: "/search?q=" + pick("oak", "lamp", "glass")}
	case percent < 97:
		return visit{path: popular, user: user}
	case percent < 99:
		return visit{path: "/checkout/" + pick("cart", "pay"), user: user}
	default:
		body := fmt.Sprintf(`{"name":"Special offer","price":%d}`, 5+random.IntN(50))
		return visit{method: http.MethodPut, path: popular, body: body}
	}
}

func (v visit) send(ctx context.Context, transport http.RoundTripper, proxy string) error {
	req, err := http.NewRequestWithContext(ctx, v.method, proxy+v.path, strings.NewReader(v.body))
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "*/*") // as curl and explain do, so that they find the same entries
	if v.user != "" {
		req.SetBasicAuth(v.user, "")
	}
	answer, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	_, err = io.Copy(io.Discard, answer.Body)
	return err
}
