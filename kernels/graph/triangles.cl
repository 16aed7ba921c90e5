// The triangles at each node. A node's *forward list* has its neighbours of greater degree, so every list is
// short. A group puts one list into a hash table, and looks up the list of each of its members there.
#include "pieces.cl"

// With their counts, these fill half of the local memory that OpenCL promises.
#define SLOTS 2048
// The members that the table takes at a time.
#define MEMBERS 1024

// A node's list lies where its edges start, in no order.
kernel void list_forward(GRAPH, global uint *forward, Shared *lens) {
    FOR_TEAMS(number, piece_count) {
        Piece piece = piece_at(number);
        uint start = offsets[piece.node], degree = offsets[piece.node + 1] - start;
        FOR_ENTRIES(entry, piece) {
            uint target = targets[entry], other = offsets[target + 1] - offsets[target];
            if (other > degree || (other == degree && target < piece.node))
                forward[start + atomic_inc(lens + piece.node)] = target;
        }
    }
}

// A count is two words, the low one first.
static void add_count(Shared *counts, uint node, uint count) {
    if (count > 0 && atomic_add(counts + 2 * node, count) > ~count) atomic_inc(counts + 2 * node + 1);
}

#define first_slot(node, size) mul_hi((node) * 0x9e3779b1u, size)

// The slot of a node, or the empty one where the search ends.
static uint slot_of(local const uint *keys, uint size, uint node) {
    uint slot = first_slot(node, size);
    while (keys[slot] != node && keys[slot] != NONE) slot = (slot + 1) & (size - 1);
    return slot;
}

kernel void count_triangles(GRAPH, global const uint *forward, global const uint *lens, Shared *counts) {
    local uint keys[SLOTS], found[SLOTS];
    uint item = get_local_id(0), items = get_local_size(0);
    for (uint node = get_group_id(0); node < node_count; node += get_num_groups(0)) {
        global const uint *list = forward + offsets[node];
        uint len = lens[node] > 1 ? lens[node] : 0;
        for (uint first = 0; first < len; first += MEMBERS) {
            uint end = min(len, first + MEMBERS), size = min((uint)SLOTS, 8u << (32 - clz(end - first)));
            for (uint slot = item; slot < size; slot += items) keys[slot] = NONE, found[slot] = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            for (uint at = first + item; at < end; at += items)
                for (uint slot = first_slot(list[at], size); atomic_cmpxchg(keys + slot, NONE, list[at]) != NONE;)
                    slot = (slot + 1) & (size - 1);
            barrier(CLK_LOCAL_MEM_FENCE);

            uint total = 0;
            for (uint at = item / TEAM; at < len; at += items / TEAM) {
                uint second = list[at], count = 0, thirds_len = lens[second];
                global const uint *thirds = forward + offsets[second];
                for (uint place = LANE; place < thirds_len; place += TEAM) {
                    uint slot = slot_of(keys, size, thirds[place]);
                    if (keys[slot] != NONE) count++, atomic_inc(found + slot);
                }
                total += count;
                if (at < first || at >= end) add_count(counts, second, count);
                else if (count > 0) atomic_add(found + slot_of(keys, size, second), count);
            }
            add_count(counts, node, total);
            barrier(CLK_LOCAL_MEM_FENCE);
            for (uint slot = item; slot < size; slot += items) add_count(counts, keys[slot], found[slot]);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
}
