-- Stores a record, if one is given, and ends the lease, if the caller owns it. Without the lease, the caller cannot
-- overwrite a newer record.
-- KEYS: the record, the lease. ARGV: a token, the record or '', its TTL in ms, a channel, a message for waiters.
local lease = redis.call('GET', KEYS[2])
local owns = lease and string.sub(lease, 1, #ARGV[1]) == ARGV[1]

if ARGV[2] ~= '' then
  local stored = tonumber(redis.call('GETRANGE', KEYS[1], 1, 16)) or 0
  if owns or stored <= tonumber(string.sub(ARGV[2], 2, 17)) then
    if redis.pcall('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]).err then
      redis.call('DEL', KEYS[1]) -- Redis is full, but the older record has ended all the same
    end
  end
end

if owns then
  redis.call('DEL', KEYS[2])
  if lease ~= ARGV[1] then
    redis.pcall('PUBLISH', ARGV[4], ARGV[5])
  end
end
return 0
