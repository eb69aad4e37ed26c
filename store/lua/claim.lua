-- Returns the record, or else grants the lease, in one step: no fetch can slip in between a miss and the lock.
-- KEYS: the record, the lease. ARGV: a token, the lease's length in ms, the label of the record that the caller has
-- rejected, how many bytes of a record to return.
local label = redis.call('GETRANGE', KEYS[1], 0, 16)
if label ~= '' and label ~= ARGV[3] then
  return {'record', redis.call('GETRANGE', KEYS[1], 0, ARGV[4] - 1), '0'}
end

local lease = redis.call('GET', KEYS[2])
local owner = lease and string.sub(lease, 1, #ARGV[1])
if not lease or owner == ARGV[1] then -- the second if this call was sent twice
  redis.call('SET', KEYS[2], lease or ARGV[1], 'PX', ARGV[2])
  return {'granted', '', '0'}
end

if lease == owner then
  redis.call('APPEND', KEYS[2], '+') -- someone waits, so the owner must announce its end
end
return {'held', owner, tostring(redis.call('PTTL', KEYS[2]))}
