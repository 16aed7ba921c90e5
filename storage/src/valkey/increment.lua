-- Adds to stored vectors, once for each number that a writer sends. KEYS: the values, and the
-- writer's mark. ARGV: the number; then for each value its field, its default and the amounts.
local last = tonumber(redis.call('GET', KEYS[2])) or 0
if last >= tonumber(ARGV[1]) then return 0 end
redis.call('SET', KEYS[2], ARGV[1], 'EX', 604800)

local function varint(bytes, at)
  local number, unit = 0, 1
  while bytes:byte(at) >= 128 do
    number, unit, at = number + (bytes:byte(at) - 128) * unit, unit * 128, at + 1
  end
  return number + bytes:byte(at) * unit, at + 1
end

local function half(bits)
  local exponent, fraction = math.floor(bits / 1024) % 32, bits % 1024
  local size = exponent == 0 and fraction * 2 ^ -24 or (1024 + fraction) * 2 ^ (exponent - 25)
  if exponent == 31 then size = fraction == 0 and math.huge or 0 / 0 end
  return bits >= 32768 and -size or size
end

-- A narrow vector of f16, bf16 or i8, as one of f32. codec.rs has both forms.
local function widened(old)
  local format, width, at = old:byte(2), varint(old, 3)
  local _, start = varint(old, at)
  local new = {string.char(2)}
  for i = 0, width - 1 do
    if format == 0 then
      new[i + 2] = struct.pack('<f', half(struct.unpack('<H', old, start + 2 * i)))
    elseif format == 1 then
      new[i + 2] = '\0\0' .. old:sub(start + 2 * i, start + 2 * i + 1)
    else
      new[i + 2] = struct.pack('<f', struct.unpack('<f', old, start) * struct.unpack('b', old, start + 4 + i))
    end
  end
  return table.concat(new)
end

-- An array of one axis, as a plain vector. Its elements are its last bytes.
local function plain_array(old)
  local count, at = varint(old, 3)
  local name = old:sub(at + 2, at + 1 + old:byte(at + 1))
  if name == 'OpenclFloatValue' then return '\1' .. old:sub(#old - 8 * count + 1) end
  if name == 'OpenclFloat32Value' then return '\2' .. old:sub(#old - 4 * count + 1) end
  local is_half = name == 'OpenclFloat16Value'
  local kind, bits = name:match('^Opencl(U?)[Ii]nt(%d+)Value$')
  if not (is_half or bits) then return old end
  local size = is_half and 2 or bits / 8
  local form, new = (kind == '' and '<i' or '<I') .. size, {is_half and '\2' or '\1'}
  for i = 1, count do
    local number = struct.unpack(form, old, #old - (count - i + 1) * size + 1)
    if math.abs(number) > 2 ^ 53 then return old end
    new[i + 1] = is_half and struct.pack('<f', half(number)) or struct.pack('<d', number)
  end
  return table.concat(new)
end

-- Any vector of numbers becomes a plain one, as in a space.
local function plain(old)
  if old:byte(1) == 16 then return widened(old) end
  if old:sub(1, 2) == '\14\1' then return plain_array(old) end
  if old:sub(1, 2) == '\13\1' and old:find('TruthValue%z$') then
    local length, start = varint(old, 4)
    return '\1' .. old:sub(start, start + length - 1)
  end
  return old
end

local outcome = 1
for at = 2, #ARGV, 3 do
  local old, amounts = redis.call('HGET', KEYS[1], ARGV[at]) or ARGV[at + 1], ARGV[at + 2]
  old = plain(old)
  local tag = old:byte(1) or 1
  local form, size, new = tag == 1 and '<d' or '<f', tag == 1 and 8 or 4, {string.char(tag)}
  if tag <= 2 then
    for i = 0, #amounts / 8 - 1 do
      local total = #old > 1 + i * size and struct.unpack(form, old, 2 + i * size) or 0
      new[i + 2] = struct.pack(form, total + struct.unpack('<d', amounts, 1 + i * 8))
    end
    old = table.concat(new) .. old:sub(2 + #amounts / 8 * size)
  elseif tag == 14 then
    outcome = redis.status_reply('DROPPED')
  end
  redis.call('HSET', KEYS[1], ARGV[at], old)
end
return outcome
