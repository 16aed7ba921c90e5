// The phases of one level of the Leiden algorithm. `tensor/src/algorithms/leiden` is the twin, and explains them.
//
// Each batch takes five launches. The first lists its nodes' pieces for the round after it, and the others work on
// those: they tally each node's weights by label, choose a label, apply the choices, and clear the tallies.
#include "pieces.cl"
#include "random.cl"
#include "sorting.cl"

#define WEIGHT(entry) (weights ? weights[entry] : 1)
#define BATCH_OF(node) (random_bits(seed, upsample(sweep, node)) % LEIDEN_BATCHES)
#define BATCH ulong seed, uint sweep, uint batch
#define LISTED(at) QUEUE(round + 1)[at]
#define LISTED_LEN ((global const uint *)lens)[(round + 1) % 3]
#define HAS_EDGES(node) (offsets[node] < offsets[(node) + 1])

// A choice of 0 is none.
#define choice(gain, label) upsample(as_uint((float)(gain)), ~(uint)(label))
#define label_of(choice) (~(uint)(choice))

// A node's tally is a hash table, with two slots for each of its entries.
#define first_slot(label, size) mul_hi((label) * 0x9e3779b1u, size)

static ulong weight_to(global const uint *offsets, global const uint *keys, global const ulong *sums, uint node,
                       uint label) {
    uint start = 2 * offsets[node], size = 2 * offsets[node + 1] - start;
    for (uint slot = first_slot(label, size); keys[start + slot] != NONE; slot = slot + 1 < size ? slot + 1 : 0)
        if (keys[start + slot] == label) return sums[start + slot];
    return 0;
}

// With `communities`, only the edges inside one count.
kernel void tally(GRAPH, FRONTIER, global const ulong *weights, global const uint *labels,
                  global const uint *communities, Shared *keys, SharedWide *sums) {
    FOR_TEAMS(at, LISTED_LEN) {
        Piece piece = piece_at(LISTED(at));
        uint start = 2 * offsets[piece.node], size = 2 * offsets[piece.node + 1] - start;
        FOR_ENTRIES(entry, piece) {
            uint target = targets[entry];
            ulong weight = WEIGHT(entry);
            if (target == piece.node || weight == 0) continue;
            if (communities && communities[target] != communities[piece.node]) continue;
            uint label = labels[target], slot = first_slot(label, size);
            for (;; slot = slot + 1 < size ? slot + 1 : 0) {
                uint key = peek(keys + start + slot);
                if (key == NONE) key = atomic_cmpxchg(keys + start + slot, NONE, label);
                if (key == NONE || key == label) break;
            }
            atom_add(sums + start + slot, weight);
        }
    }
}

#define FOR_SLOTS(slot, piece) for (uint slot = 2 * piece.start + LANE; slot < 2 * piece.end; slot += TEAM)

// With `due`, the neighbours that a move may concern become due in the next sweep.
kernel void tidy(GRAPH, FRONTIER, global uint *keys, global ulong *sums, global const ulong *choices,
                 global const uint *communities, Shared *due, uint sweep) {
    FOR_TEAMS(at, LISTED_LEN) {
        Piece piece = piece_at(LISTED(at));
        FOR_SLOTS(slot, piece)
            if (keys[slot] != NONE) keys[slot] = NONE, sums[slot] = 0;
        if (!due || !choices[piece.node]) continue;
        FOR_ENTRIES(entry, piece) {
            uint target = targets[entry];
            if (peek(due + target) == NONE && communities[target] != communities[piece.node])
                atomic_min(due + target, sweep + 1);
        }
    }
}

static void offer(SharedWide *best, ulong own) {
    if (own && own > peek_wide(best)) atom_max(best, own);
}

// Moves.

// `due` has the sweep in which each node decides next, or NONE.
kernel void list_due(GRAPH, FRONTIER, BATCH, global uint *due, global ulong *choices) {
    START_ROUND;
    FOR_EACH(node, node_count) {
        if (due[node] != sweep || BATCH_OF(node) != batch || !HAS_EDGES(node)) continue;
        due[node] = NONE;
        choices[node] = 0;
        enqueue(node);
    }
}

kernel void choose_moves(GRAPH, FRONTIER, global const uint *keys, global const ulong *sums, double unit_price,
                         global const ulong *strengths, global const uint *communities, global const ulong *volumes,
                         SharedWide *choices) {
    FOR_TEAMS(at, LISTED_LEN) {
        Piece piece = piece_at(LISTED(at));
        uint node = piece.node, own = communities[node];
        double strength = strengths[node], price = unit_price * strength, min_gain = MIN_GAIN * strength;
        double staying = weight_to(offsets, keys, sums, node, own) - price * (volumes[own] - strength);
        ulong best = 0;
        if (LANE == 0 && -staying > min_gain && volumes[node_count + node] == 0) best = choice(-staying, node_count + node);
        FOR_SLOTS(slot, piece) {
            uint label = keys[slot];
            if (label == NONE || label == own) continue;
            double gain = sums[slot] - price * volumes[label] - staying;
            if (gain > min_gain) best = max(best, choice(gain, label));
        }
        offer(choices + node, best);
    }
}

kernel void apply_moves(GRAPH, FRONTIER, global const ulong *choices, global const ulong *strengths,
                        global uint *communities, SharedWide *volumes, Shared *move_count) {
    FOR_EACH(at, LISTED_LEN) {
        uint node = LISTED(at);
        if (node >= node_count || !choices[node]) continue;
        atom_sub(volumes + communities[node], strengths[node]);
        communities[node] = label_of(choices[node]);
        atom_add(volumes + communities[node], strengths[node]);
        atomic_inc(move_count);
    }
}

// The refinement. Each part has a strength, the weight of its edges to the rest of its community, and a mark once
// it is not single.
#define PARTS double unit_price, global const uint *communities, global const ulong *volumes, \
              global const ulong *strengths, global const ulong *outward
#define IS_WELL_CONNECTED(part, node) \
    (outward[part] >= unit_price * strengths[part] * ((double)volumes[communities[node]] - strengths[part]))

kernel void weigh_inner_edges(GRAPH, global const ulong *weights, global const uint *communities, SharedWide *outward) {
    FOR_TEAMS(number, piece_count) {
        Piece piece = piece_at(number);
        ulong sum = 0;
        FOR_ENTRIES(entry, piece)
            if (targets[entry] != piece.node && communities[targets[entry]] == communities[piece.node]) sum += WEIGHT(entry);
        if (sum) atom_add(outward + piece.node, sum);
    }
}

kernel void list_singles(GRAPH, FRONTIER, BATCH, PARTS, global const uint *is_joined) {
    START_ROUND;
    FOR_EACH(node, node_count)
        if (BATCH_OF(node) == batch && HAS_EDGES(node) && !is_joined[node] && IS_WELL_CONNECTED(node, node)) enqueue(node);
}

kernel void choose_parts(GRAPH, FRONTIER, global const uint *keys, global const ulong *sums, PARTS,
                         SharedWide *choices) {
    FOR_TEAMS(at, LISTED_LEN) {
        Piece piece = piece_at(LISTED(at));
        double price = unit_price * strengths[piece.node];
        ulong best = 0;
        FOR_SLOTS(slot, piece) {
            uint part = keys[slot];
            if (part == NONE) continue;
            double gain = sums[slot] - price * strengths[part];
            if (gain > 0 && IS_WELL_CONNECTED(part, piece.node)) best = max(best, choice(gain, part));
        }
        offer(choices + piece.node, best);
    }
}

kernel void apply_joins(GRAPH, FRONTIER, BATCH, global const uint *keys, global const ulong *sums,
                        global const ulong *choices, global uint *parts, SharedWide *strengths, SharedWide *outward,
                        Shared *is_joined) {
    FOR_EACH(at, LISTED_LEN) {
        uint node = LISTED(at);
        if (node >= node_count || !choices[node]) continue;
        uint part = label_of(choices[node]);
        if (choices[part] && BATCH_OF(part) == batch) continue;
        parts[node] = part;
        atom_add(strengths + part, strengths[node]);
        atom_add(outward + part, outward[node] - 2 * weight_to(offsets, keys, sums, node, part));
        atomic_or(is_joined + part, 1);
    }
}

// The aggregation groups a table of the edges between parts.

kernel void list_edges(GRAPH, uint len, global const ulong *weights, global const uint *parts, global uint *ids,
                       global ulong *new_weights) {
    FOR_TEAMS(number, piece_count) {
        Piece piece = piece_at(number);
        FOR_ENTRIES(entry, piece) {
            ids[entry] = parts[piece.node];
            ids[(size_t)len + entry] = parts[targets[entry]];
            new_weights[entry] = WEIGHT(entry);
        }
    }
}

kernel void find_offsets(uint node_count, uint len, global const uint *sources, global uint *offsets) {
    FOR_EACH(node, node_count + 1) offsets[node] = count_below(sources, len, node);
}
