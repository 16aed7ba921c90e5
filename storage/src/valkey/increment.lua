-- Adds to stored vectors, once for each number that a writer sends. KEYS: the values, and the
-- writer's mark. ARGV: the number; then for each value its field, its default and the amounts.
local last = tonumber(redis.call('GET', KEYS[2])) or 0
if last >= tonumber(ARGV[1]) then return 0 end
redis.call('SET', KEYS[2], ARGV[1], 'EX', 604800)
for at = 2, #ARGV, 3 do
  local old, amounts = redis.call('HGET', KEYS[1], ARGV[at]) or ARGV[at + 1], ARGV[at + 2]
  local tag = old:byte(1) or 1
  local form, size, new = tag == 1 and '<d' or '<f', tag == 1 and 8 or 4, {string.char(tag)}
  if tag <= 2 then
    for i = 0, #amounts / 8 - 1 do
      local total = #old > 1 + i * size and struct.unpack(form, old, 2 + i * size) or 0
      new[i + 2] = struct.pack(form, total + struct.unpack('<d', amounts, 1 + i * 8))
    end
    old = table.concat(new) .. old:sub(2 + #amounts / 8 * size)
  end
  redis.call('HSET', KEYS[1], ARGV[at], old)
end
return 1
