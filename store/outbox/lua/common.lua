-- This starts every script. All the keys are in one Cluster slot, and none has a TTL, so no volatile-* policy
-- evicts them.
local writes  = KEYS[1] -- stream: each write that is waiting or dead, under <id>-0
local waiting = KEYS[2] -- sorted set: the IDs still to deliver, by ID
local dead    = KEYS[3] -- sorted set: the IDs that the origin refused, by ID
local lines   = KEYS[4] -- sorted set: <line><id> for each waiting write, so a line's writes are adjacent and in order
local due     = KEYS[5] -- sorted set: each line that has writes, by the millisecond from which it may be claimed
local claims  = KEYS[6] -- hash: line -> the token of its latest claim
local tries   = KEYS[7] -- hash: ID -> "<attempts> <attempts that may have arrived> <what became of the last>"
local totals  = KEYS[8] -- hash: the last ID given, and the bytes held

-- A line and an ID are both 16 characters long. An ID is a time in microseconds, which a Lua number holds exactly.
local width = 16

local clock = redis.call('TIME')
local micros = clock[1] * 1000000 + clock[2]
local now = math.floor(micros / 1000)

local function read(id)
  local entry = redis.call('XRANGE', writes, id .. '-0', id .. '-0')[1]
  if entry then
    local fields = entry[2]
    return {line = fields[2], method = fields[4], path = fields[6], data = fields[8]}
  end
end

local function read_tries(id)
  local attempts, sends, last = string.match(redis.call('HGET', tries, id) or '0 0 ', '^(%d+) (%d+) (.*)$')
  return tonumber(attempts), tonumber(sends), last
end

local function write_tries(id, attempts, sends, last)
  redis.call('HSET', tries, id, attempts .. ' ' .. sends .. ' ' .. last)
end

local function first_in(line)
  local member = redis.call('ZRANGEBYLEX', lines, '[' .. line, '(' .. line .. ':', 'LIMIT', 0, 1)[1]
  return member and string.sub(member, width + 1)
end

-- Returns 1 if the line was empty.
local function join_line(line, id)
  redis.call('ZADD', waiting, id, id)
  redis.call('ZADD', lines, 0, line .. id)
  return redis.call('ZADD', due, 'NX', now, line)
end

local function leave_line(line, id)
  redis.call('ZREM', waiting, id)
  redis.call('ZREM', lines, line .. id)
end

-- Lets the next write of a line that nobody has claimed go at once.
local function advance(line)
  if first_in(line) then
    redis.call('ZADD', due, now, line)
  else
    redis.call('ZREM', due, line)
  end
end

local function forget(id, write)
  redis.call('XDEL', writes, id .. '-0')
  redis.call('HDEL', tries, id)
  redis.call('HINCRBY', totals, 'bytes', -#write.data)
end

-- Says why a write of this size cannot be held safely. It asks the very server that would hold it, at that moment,
-- so no restart, failover or CONFIG SET can come in between.
local function refusal(size, max_writes, max_bytes)
  if string.find(redis.call('INFO', 'memory'), 'maxmemory_policy:allkeys', 1, true) then
    return 'evicts'
  end
  if not string.find(redis.call('INFO', 'persistence'), 'aof_enabled:1', 1, true) then
    return 'no-aof'
  end
  local bytes = tonumber(redis.call('HGET', totals, 'bytes') or 0)
  if redis.call('XLEN', writes) >= tonumber(max_writes) or bytes + size > tonumber(max_bytes) then
    return 'full'
  end
end
