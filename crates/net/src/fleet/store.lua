-- Every operation on the store. Each call is atomic.
--
-- KEYS[1] is the fleet's name, and the other keys start with it:
--   NAME             hash: the key's fingerprint, and a number that changes if the store loses its data
--   NAME:nodes       set of node ids. A node has a new id for each lease.
--   NAME:lease:NODE  how many matches the node takes. It expires with the lease.
--   NAME:owned:NODE  set of the node's matches
--   NAME:inbox:NODE  list of letters for the node
--   NAME:waiting     set of the matches that need a node
--   NAME:match:ID    hash: owner, epoch, generation, write, state, checkpoint, address, not_before, finished
--   NAME:replay:ID   list of pieces

-- luacheck: std lua51, read globals redis KEYS ARGV

local fleet, operation = KEYS[1], ARGV[3]
local lease_ms, keep_ms = tonumber(ARGV[1]), tonumber(ARGV[2])
local nodes, waiting = fleet .. ":nodes", fleet .. ":waiting"
local call = redis.call
local operations = {}

---@param kind string
---@param id string
---@return string
local function key(kind, id)
    return fleet .. ":" .. kind .. ":" .. id
end

---@param set string
---@param member string
local function add(set, member)
    call("SADD", set, member)
    call("PEXPIRE", set, keep_ms)
end

---@param node string|false
---@return boolean
local function is_alive(node)
    return node and call("EXISTS", key("lease", node)) == 1
end

---@return integer
local function now_ms()
    local time = call("TIME")
    return time[1] * 1000 + math.floor(time[2] / 1000)
end

---@param node string
local function bury(node)
    call("SUNIONSTORE", waiting, waiting, key("owned", node))
    call("PEXPIRE", waiting, keep_ms)
    call("DEL", key("owned", node), key("lease", node), key("inbox", node))
    call("SREM", nodes, node)
end

-- Renews a lease. Returns the store's number and some waiting matches, or nothing for the wrong key.
---@param node string
---@param capacity string
---@param fingerprint string
---@param new_number string
---@param may_bury string
---@return table|false
function operations.beat(node, capacity, fingerprint, new_number, may_bury)
    call("HSETNX", fleet, "fingerprint", fingerprint)
    call("HSETNX", fleet, "number", new_number)
    if call("HGET", fleet, "fingerprint") ~= fingerprint then
        return false
    end
    call("PEXPIRE", fleet, keep_ms)
    call("SET", key("lease", node), capacity, "PX", lease_ms)
    add(nodes, node)
    for _, other in ipairs(may_bury == "1" and call("SMEMBERS", nodes) or {}) do
        if not is_alive(other) then
            bury(other)
        end
    end
    return { call("HGET", fleet, "number"), call("SRANDMEMBER", waiting, 512) }
end

operations.leave = bury

-- Returns each node's id, its matches, its capacity, and the time since it renewed.
---@return table[]
function operations.survey()
    local found = {}
    for _, node in ipairs(call("SMEMBERS", nodes)) do
        local lease = key("lease", node)
        local load, capacity = call("SCARD", key("owned", node)), call("GET", lease) or 0
        table.insert(found, { node, load, capacity, math.max(0, lease_ms - call("PTTL", lease)) })
    end
    return found
end

---@param id string
---@param state string
function operations.create(id, state)
    call("HSET", key("match", id), "generation", 0, "state", state)
    call("PEXPIRE", key("match", id), keep_ms)
    add(waiting, id)
end

-- Takes a match that has no living owner. Returns its generation, state and checkpoint. A repeat does the same.
---@param id string
---@param node string
---@param epoch string
---@param address string
---@return table|false
function operations.claim(id, node, epoch, address)
    local match = key("match", id)
    local owner, old_epoch, generation, not_before, finished =
        unpack(call("HMGET", match, "owner", "epoch", "generation", "not_before", "finished"))
    if owner ~= node or old_epoch ~= epoch then
        if not generation or finished or is_alive(owner) then
            call("SREM", waiting, id)
            -- A late renewal may have brought back a node that was buried.
            if is_alive(owner) then
                add(key("owned", owner), id)
            end
            return false
        end
        local capacity = tonumber(call("GET", key("lease", node)) or 0)
        if now_ms() < tonumber(not_before or 0) or call("SCARD", key("owned", node)) >= capacity then
            return false
        end
        call("HSET", match, "owner", node, "epoch", epoch, "generation", generation + 1)
        call("HSET", match, "write", 0, "address", address)
        call("SREM", waiting, id)
        add(key("owned", node), id)
    end
    return call("HMGET", match, "generation", "state", "checkpoint")
end

-- Stores what an owner has, and then keeps the match, lets it go, shelves it for a lease, or finishes it. An empty
-- value leaves the stored one.
---@param id string
---@param node string
---@param epoch string
---@param generation string
---@param write string
---@param after string
---@param address string
---@param state string
---@param checkpoint string
---@param piece string
---@return "stored"|"fenced"|"overtaken"|"needs state"
function operations.write(id, node, epoch, generation, write, after, address, state, checkpoint, piece)
    local match, replay = key("match", id), key("replay", id)
    local owner, old_epoch, old_generation, old_write =
        unpack(call("HMGET", match, "owner", "epoch", "generation", "write"))
    -- A store that has lost the writer's claim takes its word.
    local is_forgotten = tonumber(old_generation or 0) < tonumber(generation)
    if not is_forgotten and (owner ~= node or old_epoch ~= epoch) then
        return "fenced"
    elseif not is_forgotten and tonumber(write) <= tonumber(old_write) then
        return "overtaken"
    elseif is_forgotten and state == "" then
        return "needs state"
    end

    call("HSET", match, "owner", node, "epoch", epoch, "generation", generation, "write", write)
    call("HDEL", match, "not_before", "finished")
    for field, value in pairs({ address = address, state = state, checkpoint = checkpoint }) do
        if value ~= "" then
            call("HSET", match, field, value)
        end
    end
    if piece ~= "" then
        call("RPUSH", replay, piece)
    end
    call("PEXPIRE", match, keep_ms)
    call("PEXPIRE", replay, keep_ms)
    if after == "keep" then
        add(key("owned", node), id)
        return "stored"
    end

    call("HDEL", match, "owner", "address")
    call("SREM", key("owned", node), id)
    if after == "finish" then
        call("HSET", match, "finished", 1)
        call("HDEL", match, "checkpoint")
        call("SREM", waiting, id)
        return "stored"
    end
    add(waiting, id)
    -- A later owner, which the store has forgotten too, gets a lease's time to speak up.
    if is_forgotten or after == "shelve" then
        call("HSET", match, "not_before", now_ms() + lease_ms)
    end
    return "stored"
end

-- Returns the store's number, what the match is doing, its owner, and its address or, if asked for, its last state.
---@param id string
---@param wants_state string
---@return table
function operations.locate(id, wants_state)
    local match, number = key("match", id), call("HGET", fleet, "number")
    local owner, address, generation, finished =
        unpack(call("HMGET", match, "owner", "address", "generation", "finished"))
    if finished then
        return { number, "finished", false, wants_state == "1" and call("HGET", match, "state") }
    elseif is_alive(owner) then
        return { number, "owned", owner, address }
    end
    return { number, generation and "waiting" or "unknown", false, false }
end

---@param node string
---@param letter string
function operations.post(node, letter)
    local inbox = key("inbox", node)
    call("RPUSH", inbox, letter)
    call("LTRIM", inbox, -65536, -1)
    call("PEXPIRE", inbox, lease_ms)
end

return operations[operation](unpack(ARGV, 4))
