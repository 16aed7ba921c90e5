// Random walks, one work-item for each. `tensor/src/algorithms/walks.rs` is the twin, draw for draw.
#include "pieces.cl"
#include "random.cl"

#define mix_bits(bits) random_bits(bits, ULONG_MAX)

typedef struct {
    ulong seed, position;
} Draws;

static double uniform(Draws *draws) {
    return (random_bits(draws->seed, ++draws->position) >> 11) * 0x1p-53;
}

// The running sums of each node's weights.
kernel void add_up(GRAPH, global const double *weights, global double *cumulative) {
    FOR_EACH(node, node_count) {
        double sum = 0;
        for (uint entry = offsets[node]; entry < offsets[node + 1]; entry++) cumulative[entry] = sum += weights[entry];
    }
}

#define EDGES global const uint *offsets, global const uint *targets, global const double *cumulative

static uint plain_step(EDGES, uint node, Draws *draws) {
    uint entry = offsets[node], end = offsets[node + 1];
    if (entry == end) return NONE;
    if (!cumulative) {
        entry += (uint)(uniform(draws) * (end - entry));
    } else {
        double level = uniform(draws) * cumulative[end - 1];
        for (uint high = end; entry < high;) {
            uint middle = entry + (high - entry) / 2;
            if (cumulative[middle] <= level) entry = middle + 1;
            else high = middle;
        }
    }
    return entry < end ? targets[entry] : NONE;
}

#define BIAS(target) ((target) == previous ? back : has_edge(offsets, targets, previous, target) ? near : far)

static uint biased_step(EDGES, global const double *weights, double back, double near, double far, uint previous,
                        uint node, Draws *draws) {
    for (uint tries = 0; tries < MAX_REJECTIONS; tries++) {
        uint target = plain_step(offsets, targets, cumulative, node, draws);
        if (target == NONE) return NONE;
        double level = uniform(draws);
        bool needs_bias = target == previous || (level >= min(near, far) && level < max(near, far));
        if (level < (needs_bias ? BIAS(target) : min(near, far))) return target;
    }
    uint chosen = NONE;
    double total = 0;
    for (uint entry = offsets[node]; entry < offsets[node + 1]; entry++) {
        double weight = (weights ? weights[entry] : 1.0) * BIAS(targets[entry]);
        total += weight;
        if (uniform(draws) * total < weight) chosen = targets[entry];
    }
    return chosen;
}

// Takes the steps from `first` to before `end`. `nodes` has a row of all walks for each step, and `positions` the
// draws that each walk has made.
kernel void walk(GRAPH, global const double *weights, global const double *cumulative, double back, double near,
                 double far, ulong seed, uint count, uint first, uint end, global ulong *positions, global uint *nodes) {
    bool is_biased = back != 1 || near != 1 || far != 1;
    FOR_EACH(at, count) {
        Draws draws = {mix_bits(mix_bits(seed) + at), positions[at]};
        uint previous = first > 0 ? nodes[(size_t)(first - 1) * count + at] : NONE;
        uint node = nodes[(size_t)first * count + at];
        for (uint step = first; step < end; step++) {
            uint next = NONE;
            if (node != NONE && is_biased && step > 0)
                next = biased_step(offsets, targets, cumulative, weights, back, near, far, previous, node, &draws);
            else if (node != NONE)
                next = plain_step(offsets, targets, cumulative, node, &draws);
            previous = node;
            nodes[(size_t)(step + 1) * count + at] = node = next;
        }
        positions[at] = draws.position;
    }
}
