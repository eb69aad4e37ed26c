package speed

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"
)

// plainCache is the Redis cache that anyone would write first: one GET a request, and a record in JSON.
type plainCache struct {
	redis  *redis.Client
	origin string
	client http.Client
}

type plainRecord struct {
	Status int         `json:"status"`
	Header http.Header `json:"header"`
	Body   []byte      `json:"body"`
}

func (p *plainCache) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var record plainRecord
	encoded, err := p.redis.Get(r.Context(), r.RequestURI).Bytes()
	if errors.Is(err, redis.Nil) {
		encoded, err = p.fill(r.Context(), r.RequestURI)
	}
	if err == nil {
		err = json.Unmarshal(encoded, &record)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	maps.Copy(w.Header(), record.Header)
	w.WriteHeader(record.Status)
	_, _ = w.Write(record.Body)
}

func (p *plainCache) fill(ctx context.Context, target string) ([]byte, error) {
	response, err := p.client.Get(p.origin + target)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(plainRecord{response.StatusCode, response.Header, body})
	if err != nil {
		return nil, err
	}
	return encoded, p.redis.Set(ctx, target, encoded, time.Hour).Err()
}
