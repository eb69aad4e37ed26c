# Two instances that share one Redis, in front of the sample API:
#
#   docker compose up --build
#   curl -i localhost:8080/products/1    # a miss
#   curl -i localhost:8081/products/1    # a hit on the other instance, from Redis
#
# The dashboards are on localhost:9080 and localhost:9081. Their token is "demo" unless FORECACHE_ADMIN_TOKEN is set.
name: forecache

x-instance: &instance
  build: .
  environment:
    FORECACHE_ORIGIN: http://api:9000
    FORECACHE_REDIS_URL: redis://redis:6379
    FORECACHE_ADMIN_LISTEN: ":9080"
    FORECACHE_ADMIN_TOKEN: ${FORECACHE_ADMIN_TOKEN:-demo}
  volumes:
    - ./internal/demo/forecache.yaml:/etc/forecache/forecache.yaml:ro
  read_only: true
  mem_limit: 768m
  stop_grace_period: 40s # above shutdown_timeout
  depends_on:
    api: {condition: service_started}
    redis: {condition: service_healthy}

services:
  cache-1:
    <<: *instance
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:9080:9080"]

  cache-2:
    <<: *instance
    ports: ["127.0.0.1:8081:8080", "127.0.0.1:9081:9080"]

  api:
    build: .
    command: [demo, --api-only, --listen, ":9000"]

  redis:
    image: redis:7-alpine
    # volatile-lfu evicts cold records, and never the journal or queued writes.
    command: [redis-server, --maxmemory, 256mb, --maxmemory-policy, volatile-lfu, --appendonly, "yes"]
    volumes: [redis:/data]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 15

volumes:
  redis:
