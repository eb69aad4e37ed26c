-- ARGV: IDs. Puts those that are dead back in their lines, and returns how many they were.
local count = 0
for _, id in ipairs(ARGV) do
  if redis.call('ZREM', dead, id) == 1 then
    join_line(read(id).line, id)
    count = count + 1
  end
end
return count
