-- One exchange with the log: read on from a position, and if that reaches the head, also sign the member list and
-- append. It is safe to run twice, as an entry that appears twice only purges twice.
--
-- The whole journal is one hash, so Redis cannot lose a part of it and keep the rest:
--   epoch, born, server   the epoch, when it began, and the run_id of the server that it began on
--   tail, head            the offsets between which entries are kept
--   members               "id offset time;" for each instance
--   <offset>              the entry that starts there
local key = KEYS[1]
local action, member, epoch, from, entry, newEpoch = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5], ARGV[6]
local channel, lostNotes = ARGV[7], ARGV[8]
local logBytes, pageBytes, overhead = tonumber(ARGV[9]), tonumber(ARGV[10]), tonumber(ARGV[11])
local memberFor, announceBytes, firstRun = tonumber(ARGV[12]), tonumber(ARGV[13]), ARGV[14]

local unpack = table.unpack or unpack -- Dragonfly has Lua 5.4, and Redis 5.1

local function int(n) return string.format('%.0f', n) end

-- Announcements only save time, so a user who may not publish can do without.
local function announce(message) redis.pcall('PUBLISH', channel, message) end

-- A full Redis lets a script go on writing if its first write was a delete. The log is bounded, and purges matter
-- most when nothing else can be written.
redis.call('HDEL', key, '')

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- A restart or a failover can lose entries without a trace, but it changes run_id. Where INFO is not allowed, the
-- only signs are that the server did not know this script, or that the caller has had to connect again.
local info = redis.pcall('INFO', 'server')
local server = ''
if type(info) == 'string' then
  local at = string.find(info, 'run_id:', 1, true)
  if at then server = string.match(info, '%w*', at + 7) end
end

local state = redis.call('HMGET', key, 'epoch', 'born', 'server', 'tail', 'head', 'members')
local current, members = state[1], state[6]
local born, tail, head = tonumber(state[2]), tonumber(state[4]), tonumber(state[5])

local function readPage()
  if epoch ~= current or from < tail then from = tail end
  local entries, at = {}, from
  while at < head and at - from < pageBytes do
    local found = redis.call('HGET', key, int(at))
    if not found then return nil end
    entries[#entries + 1] = found
    at = at + #found + overhead
  end
  return entries, at
end

local whole = current and born and tail and head and members
local sameServer = state[3] == server and (server ~= '' or not (firstRun or action == 'rejoin' and epoch == current))
local entries, reached
if whole and sameServer and not (epoch == current and from > head) then
  entries, reached = readPage()
end
if not entries then
  current, born, tail, head, members = newEpoch, now, 0, 0, ''
  entries, from, reached = {}, 0, 0
  redis.call('UNLINK', key)
  redis.call('HSET', key, 'epoch', current, 'born', int(born), 'server', server, 'tail', 0, 'head', 0, 'members', '')
  announce('')
end

local function signMembers()
  local listed, lapsed = {}, false
  for id, offset, seen in string.gmatch(members, '(%S+) (%d+) (%d+);') do
    if id ~= member then
      seen = math.min(tonumber(seen), now) -- the clock may have been set back
      if now - seen < memberFor then
        listed[#listed + 1] = id .. ' ' .. offset .. ' ' .. int(seen) .. ';'
      else
        lapsed = true
      end
    end
  end
  if action ~= 'leave' then listed[#listed + 1] = member .. ' ' .. int(from) .. ' ' .. int(now) .. ';' end
  members = table.concat(listed)
  return lapsed
end

local function append()
  redis.call('HSET', key, int(head), entry)
  announce(member .. ' ' .. current .. ' ' .. int(head) .. ' ' .. (#entry <= announceBytes and entry or ''))
  entries[#entries + 1] = entry
  head = head + #entry + overhead
  while head - tail > logBytes do
    local size = redis.call('HSTRLEN', key, int(tail))
    redis.call('HDEL', key, int(tail))
    tail = tail + size + overhead
  end
end

local atHead = reached == head
if action == 'leave' or atHead and action ~= 'read' then
  -- A member that fell silent may have answered writes that nobody has heard of.
  if signMembers() then entry = entry .. lostNotes end
  if entry ~= '' then append() end
  born = math.min(born, now)
  redis.call('HSET', key, 'born', int(born), 'tail', int(tail), 'head', int(head), 'members', members)
  if action == 'leave' then announce('') end
end

return {current, int(from), atHead and '1' or '0', int(now - born), members, unpack(entries)}
