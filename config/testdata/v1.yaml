# Every setting of the first release. Later releases must read this file as it is: add a new one beside it instead.
origin:
  urls: [http://127.0.0.1:9000/v1/, http://127.0.0.1:9001/v1]
  timeout: 20s
  max_concurrency: 64
  host: api.example.com
  preserve_host: false
listen: 127.0.0.1:8443
tls: {cert: cert.pem, key: /etc/forecache/key.pem}
admin:
  listen: 0.0.0.0:9080
  token: ${ADMIN_TOKEN}
redis:
  url: redis://127.0.0.1:6379/2
  prefix: shop
  timeout: 100ms
memory: 1.5GiB
outbox: {max_writes: 1000, max_size: 10MB}
log: {level: warn, access: true}
trusted_proxies: [10.0.0.0/8, 192.0.2.7]
lane: false
max_connections: 5000
shutdown_timeout: 1m

defaults:
  jitter: 0.1
  key:
    query: {ignore: [utm_*]}

routes:
  - path: /products
    ttl: 30s
    override: true
    client_cache_control: public, max-age=5
    not_found_ttl: 2s
    beta: 2
    stale_while_revalidate: 10s
    stale_if_error: 1d
    max_body: 512KiB
    credentials: ignore
    client_refresh: true
    tags: [products]
    key:
      headers: {only: [Accept]}
      cookies: []
      client_ip: true
  - path: /products/{id}
    ttl: 5m
    tags: ["product:{id}"]
    on_write: {mode: through, purge: [products]}
    guard:
      mode: strict
      param: id
      source:
        url: /products?limit=1000
        ids: "data.#.id"
        next: links.next
        headers: {authorization: "Bearer ${SYNC_TOKEN}"}
        every: 10m
      created_id: data.id
      allow: [search, 007]
      false_positives: 0.001
      probes_per_second: 50
  - path: /users/{id}
    guard:
      source: {url: /users, cursor: {from: meta.cursor, param: after}}
  - path: /posts/{id}
    guard:
      source: {url: /posts, page: {param: page, start: 0}}
  - path: /orders/{id}
    guard:
      source: {url: /orders, offset: {param: skip}}
  - path: /skus/{sku}
    guard:
      source: {file: skus.txt}
  - path: /me/*
    ttl: 20s
    credentials: per_user
    on_write: {scope: caller}
  - path: /graphql
    post_reads: graphql
  - path: /events/*
    cache: false
    origin: http://127.0.0.1:9002
    strip_prefix: /events
    on_write: {mode: behind}
