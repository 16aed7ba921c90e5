// Shortest paths, by the Bellman-Ford algorithm on a frontier. Rounding is monotonic, so the distances have
// the bits of Dijkstra's. They are kept as bits, which from 0 up have the order of the numbers.
#include "pieces.cl"

#define LENGTH(entry) (lengths ? lengths[entry] : 1.0)

// `stamps` has the last round that each node was listed for.
kernel void start_at(GRAPH, FRONTIER, uint source_count, global const uint *sources, SharedWide *distances,
                     Shared *stamps) {
    FOR_EACH(at, source_count) {
        uint node = sources[at];
        atom_min(distances + node, 0);
        if (atomic_xchg(stamps + node, round + 1) != round + 1) enqueue(node);
    }
}

kernel void relax(GRAPH, FRONTIER, global const double *lengths, SharedWide *distances, Shared *stamps) {
    START_ROUND;
    uint len = QUEUE_LEN(round);
    FOR_TEAMS(at, len) {
        Piece piece = piece_at(QUEUE(round)[at]);
        double distance = as_double(peek_wide(distances + piece.node));
        FOR_ENTRIES(entry, piece) {
            uint target = targets[entry];
            ulong through = as_ulong(distance + LENGTH(entry));
            if (through < peek_wide(distances + target) && through < atom_min(distances + target, through)
                && atomic_xchg(stamps + target, round + 1) != round + 1)
                enqueue(target);
        }
    }
}

// Of the nodes that a shortest path may come from, Dijkstra's algorithm takes the nearest, and of those the
// first. The first pass finds that distance, and the second the node. That rule fails if an edge adds nothing.
kernel void find_predecessors(GRAPH, uint is_second, global const double *lengths, global const double *distances,
                              SharedWide *nearest, Shared *predecessors, Shared *has_empty_edge) {
    FOR_TEAMS(number, piece_count) {
        Piece piece = piece_at(number);
        double distance = distances[piece.node];
        FOR_ENTRIES(entry, piece) {
            uint target = targets[entry];
            double through = distance + LENGTH(entry);
            if (isinf(through) || through != distances[target] || target == piece.node) continue;
            if (through == distance) raise_flag(has_empty_edge);
            if (!is_second) atom_min(nearest + target, as_ulong(distance));
            else if (nearest[target] == as_ulong(distance)) atomic_min(predecessors + target, piece.node);
        }
    }
}
