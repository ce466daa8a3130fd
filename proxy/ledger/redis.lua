-- The ledger's operations in Redis, each of which is atomic. redis.c writes the arguments, and
-- sqlite.c does the same things in SQL. Leases and rates go by the server's clock.

local PREFIX, FORMAT, ACCOUNTS, GRAINS, NO_LIMIT = 'hermes-egress:', '1', 3, 3, -1
local ADMITTED, WAITS, OVER_BUDGET, OVER_RATE = 0, 1, 2, 3
local RESERVATIONS = PREFIX .. 'reservations'

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local position = 0
local function text()
  position = position + 1
  return ARGV[position]
end

local function number()
  return tonumber(text())
end

local function whole(value)
  return string.format('%.0f', value + 0)
end

local function read_accounts()
  local accounts = {}
  for i = 1, ACCOUNTS do
    local key = PREFIX .. 'account:' .. text()
    local limit = number()
    local life = number()
    local stored = redis.call('HMGET', key, 'spent', 'reserved')
    accounts[i] = {key = key, limit = limit, life = life,
                   spent = tonumber(stored[1]) or 0, reserved = tonumber(stored[2]) or 0}
  end
  return accounts
end

local function change_accounts(accounts, spent, reserved)
  for _, account in ipairs(accounts) do
    account.spent = account.spent + spent
    redis.call('HSET', account.key, 'spent', whole(account.spent),
               'reserved', whole(math.max(0, account.reserved + reserved)))
    if redis.call('PTTL', account.key) < account.life then
      redis.call('PEXPIRE', account.key, whole(account.life))
    end
  end
end

local function answer(accounts, outcome, cause, figure)
  return {outcome, cause - 1, figure, accounts[1].spent, accounts[2].spent, accounts[3].spent}
end

local function renew_lease()
  local owner = text()
  redis.call('SET', PREFIX .. 'owner:' .. owner, '', 'PX', text())
end

local operations = {}

function operations.accounts()
  return answer(read_accounts(), ADMITTED, 1, 0)
end

function operations.admit()
  local accounts, waiting_for = read_accounts(), nil
  renew_lease()
  local id = text()
  local record = text()
  local amount = number()
  for i, account in ipairs(accounts) do
    if account.limit ~= NO_LIMIT and account.spent >= account.limit then
      return answer(accounts, OVER_BUDGET, i, 0)
    elseif account.limit ~= NO_LIMIT and account.spent + account.reserved >= account.limit then
      waiting_for = i
    end
  end
  if waiting_for then
    return answer(accounts, WAITS, waiting_for, 0)
  end

  local rates, slowest, longest = {}, 1, 0
  while position < #ARGV do
    local key = PREFIX .. 'rate:' .. text()
    local count = number()
    local window = number()
    local oldest = tonumber(redis.call('LINDEX', key, whole(count - 1)))
    rates[#rates + 1] = {key = key, count = count, window = window}
    if oldest and oldest + window - now > longest then
      slowest, longest = #rates, oldest + window - now
    end
  end
  if longest > 0 then
    return answer(accounts, OVER_RATE, slowest, longest)
  end

  for _, rate in ipairs(rates) do
    redis.call('LPUSH', rate.key, whole(now))
    redis.call('LTRIM', rate.key, 0, whole(rate.count - 1))
    redis.call('PEXPIRE', rate.key, whole(rate.window))
  end
  if id ~= '' and redis.call('HSETNX', RESERVATIONS, id, record) == 1 then
    change_accounts(accounts, 0, amount)
  end
  return answer(accounts, ADMITTED, 1, 0)
end

-- A hash for each period has four fields for each row, and a sorted set lists the periods.
local function add_rows(figures)
  for grain = 0, GRAINS - 1 do
    local start = text()
    local expires = text()
    local name = text()
    local periods = PREFIX .. 'periods:' .. grain
    local key = PREFIX .. 'rows:' .. grain .. ':' .. start
    for i, figure in ipairs(figures) do
      redis.call('HINCRBY', key, i .. ' ' .. name, whole(figure))
    end
    if redis.call('ZADD', periods, start, start) == 1 and expires ~= '0' then
      redis.call('PEXPIREAT', key, expires)
      redis.call('ZREMRANGEBYSCORE', periods, '-inf', whole(2 * start - expires))
    end
  end
end

function operations.charge()
  local accounts = read_accounts()
  local id = text()
  local reserved = number()
  local figures = {}
  for i = 1, 4 do -- requests, input, output, cost
    figures[i] = number()
  end

  local was_open = redis.call('HDEL', RESERVATIONS, id) == 1
  if id ~= '' and not was_open then
    figures = {0, 0, 0, math.max(0, figures[4] - reserved)}
  end
  change_accounts(accounts, figures[4], was_open and -reserved or 0)
  if figures[1] > 0 or figures[4] > 0 then
    add_rows(figures)
  end
  return answer(accounts, ADMITTED, 1, figures[4])
end

function operations.renew()
  renew_lease()
  local abandoned, lives = {}, {}
  for _, id in ipairs(redis.call('HKEYS', RESERVATIONS)) do
    local owner = string.match(id, '^[^-]*')
    lives[owner] = lives[owner] or redis.call('EXISTS', PREFIX .. 'owner:' .. owner)
    if lives[owner] == 0 and #abandoned < 1000 then
      abandoned[#abandoned + 1] = redis.call('HGET', RESERVATIONS, id)
    end
  end
  return abandoned
end

function operations.periods()
  local grain = text()
  return redis.call('ZRANGEBYSCORE', PREFIX .. 'periods:' .. grain, text(), '+inf')
end

function operations.rows()
  local grain = text()
  return redis.call('HGETALL', PREFIX .. 'rows:' .. grain .. ':' .. text())
end

redis.call('SETNX', PREFIX .. 'format', FORMAT)
if redis.call('GET', PREFIX .. 'format') ~= FORMAT then
  return redis.error_reply('it is from a later release; upgrade hermes-egress')
end
return operations[text()]()
