-- ARGV: line, token, ID, fate, 1 if the attempt was not sent, ms until the next attempt, what happened.
-- Ends a claim. Only its owner may, so running this twice does nothing more. Returns 1 if it was the owner.
local line, id, fate = ARGV[1], ARGV[3], ARGV[4]
if redis.call('HGET', claims, line) ~= ARGV[2] then
  return 0
end
redis.call('HDEL', claims, line) -- a removal first, for a full Redis

local write = read(id) -- nil if it was dropped meanwhile
if write and fate == 'delivered' then
  leave_line(line, id)
  forget(id, write)
elseif write then
  local attempts, sends = read_tries(id)
  write_tries(id, attempts, sends - ARGV[5], ARGV[7])
  if fate == 'postponed' then
    -- A wait of at least a millisecond for each line keeps the fleet to about 1,000 retries a second.
    redis.call('ZADD', due, now + math.max(ARGV[6], redis.call('ZCARD', due)), line)
    return 1
  end
  leave_line(line, id)
  redis.call('ZADD', dead, id, id)
end
advance(line)
return 1
