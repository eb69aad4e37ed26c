-- ARGV: state, the ID to start after, most writes. Returns for each: ID, method, path, bytes, attempts, last result.
local reply = {}
local set = ARGV[1] == 'dead' and dead or waiting
for _, id in ipairs(redis.call('ZRANGEBYSCORE', set, '(' .. ARGV[2], '+inf', 'LIMIT', 0, ARGV[3])) do
  local write = read(id)
  local attempts, _, last = read_tries(id)
  for _, value in ipairs({id, write.method, write.path, tostring(#write.data), tostring(attempts), last}) do
    reply[#reply + 1] = value
  end
end
return reply
