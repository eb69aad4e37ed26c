-- Returns the number waiting, the number dead, the bytes held, and the microseconds that the oldest has waited.
local oldest = redis.call('ZRANGE', waiting, 0, 0)[1]
return {
  redis.call('ZCARD', waiting),
  redis.call('ZCARD', dead),
  tonumber(redis.call('HGET', totals, 'bytes') or 0),
  oldest and math.max(micros - oldest, 0) or 0,
}
