// Core numbers, by peeling. A degree never stays below the present level, so it ends as the core number.
#include "pieces.cl"

kernel void count_degrees(GRAPH, global uint *degrees) {
    FOR_EACH(node, node_count)
        degrees[node] = offsets[node + 1] - offsets[node] - has_edge(offsets, targets, node, node);
}

// Peels off the frontier. If that is empty, it lists the nodes of the next level. Like the frontier's lengths,
// `levels` has the present level and `next_levels` a lower bound of the next, for three rounds in turn.
kernel void peel(GRAPH, FRONTIER, Shared *degrees, global uint *levels, Shared *next_levels) {
    uint len = QUEUE_LEN(round);
    uint level = len > 0 ? levels[round % 3] : next_levels[round % 3];
    START_ROUND;
    if (get_global_id(0) == 0) {
        levels[(round + 1) % 3] = level;
        next_levels[(round + 2) % 3] = NONE;
    }

    uint least = len > 0 ? level + 1 : NONE;
    FOR_TEAMS(at, len) {
        Piece piece = piece_at(QUEUE(round)[at]);
        FOR_ENTRIES(entry, piece) {
            uint target = targets[entry];
            if (peek(degrees + target) <= level) continue;
            uint degree = atomic_dec(degrees + target);
            if (degree == level + 1) enqueue(target);
            if (degree <= level) atomic_inc(degrees + target);
        }
    }
    FOR_EACH(node, len == 0 && level != NONE ? node_count : 0) {
        uint degree = degrees[node];
        if (degree == level) enqueue(node);
        if (degree > level) least = min(least, degree);
    }
    Shared *next = next_levels + (round + 1) % 3;
    if ((len == 0 || get_global_id(0) == 0) && least < peek(next)) atomic_min(next, least);
}
