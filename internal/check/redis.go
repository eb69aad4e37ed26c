package check

import (
	"cmp"
	"context"

	"go.uber.org/zap"

	"forecache/config"
	"forecache/store/conn"
)

func redisProbe(s config.Settings) probe {
	const subject = "Redis"
	return func(ctx context.Context) []Finding {
		if s.Redis.URL == "" {
			return found(OK, subject, "is not configured, so each instance caches alone and purges only itself")
		}
		redis, err := conn.Open(s.Redis.Options(), zap.NewNop())
		if err != nil {
			return found(Fault, subject, "%v", err)
		}
		defer redis.Close()
		health, err := redis.Inspect(ctx)
		if err != nil {
			return found(Fault, subject, "at %s cannot be used: %s; check redis.url, and that the server is running",
				health.Address, health.Error)
		}
		findings := found(OK, subject, "at %s answers (%s, version %s), and keys start with %q",
			health.Address, health.Topology, cmp.Or(health.Version, "unknown"), redis.Key())
		return append(append(findings, eviction(health)...), queue(ctx, s, redis)...)
	}
}

func eviction(health conn.Health) []Finding {
	subject := "eviction policy " + cmp.Or(health.EvictionPolicy, "unknown")
	if health.Advice != "" {
		return found(Warning, subject, "%s", health.Advice) // it starts with the meaning
	}
	return found(OK, subject, "%s", health.Meaning())
}

func queue(ctx context.Context, s config.Settings, redis *conn.Conn) []Finding {
	const subject = "write queue"
	if s.QueuingRoute() == nil {
		return nil
	}
	if err := s.NewOutbox(redis, zap.NewNop()).Check(ctx); err != nil {
		return found(Fault, subject, "would refuse every write: %v", err)
	}
	if s.Secret == "" {
		return found(Warning, subject, "will refuse writes that have credentials; set FORECACHE_SECRET to encrypt them")
	}
	return found(OK, subject, "accepts writes")
}
