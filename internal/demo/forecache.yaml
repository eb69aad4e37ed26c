# The configuration of `forecache demo` and of docker-compose.yml. The origin comes from FORECACHE_ORIGIN.
redis:
  prefix: forecache-demo
log:
  access: true

routes:
  - path: /products
    ttl: 30s
  - path: /products/{id}
    ttl: 5m
    tags: ["product:{id}"]
    on_write: {mode: through, purge: [report]}
    guard:
      mode: strict               # every product is created through the proxy
      source: {url: /products, ids: "#.id"}
  - path: /report
    ttl: 10s
    tags: [report]
  - path: /rates/{currency}
    ttl: 4s
    beta: 10                     # eager, so that a few requests a second are enough to see it
  - path: /me
    ttl: 20s
    credentials: per_user
  - path: /search
    ttl: 30s                     # stores nothing: the API says no-store, and there is no override
  - path: /checkout/*
    cache: false
