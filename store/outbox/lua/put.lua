-- ARGV: max writes, max bytes, line, method, path, data. Returns the ID or a refusal, and whether the line was empty.
local line, data = ARGV[3], ARGV[6]
local refused = refusal(#data, ARGV[1], ARGV[2])
if refused then
  return {refused, '0'}
end

-- Starting from the clock keeps IDs rising even after Redis has lost its data.
local id = string.format('%016.0f', math.max(micros, (redis.call('HGET', totals, 'last') or 0) + 1))
-- A full Redis refuses this first write, and with it the whole script.
redis.call('XADD', writes, id .. '-0', 'line', line, 'method', ARGV[4], 'path', ARGV[5], 'data', data)
redis.call('HSET', totals, 'last', id)
redis.call('HINCRBY', totals, 'bytes', #data)
return {id, tostring(join_line(line, id))}
