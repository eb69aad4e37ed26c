# Every setting is in docs/configuration.md. After a change: forecache check, then reload.

# The API to cache.
origin: http://127.0.0.1:9000

# Use ":8080" to take calls from other machines.
listen: 127.0.0.1:8080

# Instances that share a Redis fetch once and purge together.
# redis:
#   url: redis://127.0.0.1:6379
#   prefix: myapi

# A path that matches no route is cached only as its own headers allow.
# routes:
#   - path: /products
#     ttl: 30s
#   - path: /products/{id}
#     ttl: 5m
