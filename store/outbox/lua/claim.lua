-- ARGV: token, lease in ms, most writes, most bytes. Claims the first write of each line that is due.
-- Returns the ms until the next line is due (-1: none), then for each write: line, ID, attempts, sends, data.
local token, lease, room = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[4])
local reply = {'-1'}

for _, line in ipairs(redis.call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, ARGV[3])) do
  -- A full Redis lets a script go on if its first write is a removal, so the queue can still drain.
  redis.call('ZREM', due, line)
  local id = first_in(line)
  if id then
    local attempts, sends, last = read_tries(id)
    local data = read(id).data
    redis.call('ZADD', due, now + lease, line)
    redis.call('HSET', claims, line, token)
    -- The attempt counts as sent unless its owner lives to say otherwise.
    write_tries(id, attempts + 1, sends + 1, last)
    for _, value in ipairs({line, id, tostring(attempts + 1), tostring(sends + 1), data}) do
      reply[#reply + 1] = value
    end
    room = room - #data
  else
    redis.call('HDEL', claims, line) -- its last write was dropped, and the claim's owner is gone
  end
  if room <= 0 then
    break
  end
end

local soonest = redis.call('ZRANGE', due, 0, 0, 'WITHSCORES')[2]
if soonest then
  reply[1] = string.format('%.0f', math.max(soonest - now, 0))
end
return reply
