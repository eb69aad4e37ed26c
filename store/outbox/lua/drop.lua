-- ARGV: IDs. Forgets them, dead or waiting, and returns how many there were.
local count = 0
for _, id in ipairs(ARGV) do
  local write = read(id)
  if write then
    local was_first = first_in(write.line) == id
    redis.call('ZREM', dead, id)
    leave_line(write.line, id)
    forget(id, write)
    -- A line that is claimed moves on when the claim ends.
    if was_first and redis.call('HEXISTS', claims, write.line) == 0 then
      advance(write.line)
    end
    count = count + 1
  end
end
return count
