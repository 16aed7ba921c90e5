// Strongly connected components, as in ECL-SCC (Alabandi and others).
//
// Each node learns the greatest node that reaches it, and the greatest that it reaches. Where both are the
// same, that is its component. Nodes that differ in either share none, so they fall into separate *classes*,
// and the next pass follows only the edges inside a class.
#include "pieces.cl"

#define FINISHED ULONG_MAX

kernel void start_pass(GRAPH, uint is_first, global ulong *classes, global uint *from, global uint *to,
                       Shared *has_more) {
    FOR_EACH(node, node_count) {
        if (!is_first && from[node] == to[node]) {
            classes[node] = FINISHED;
            continue;
        }
        classes[node] = is_first ? 0 : upsample(from[node], to[node]);
        from[node] = to[node] = node;
        raise_flag(has_more);
    }
}

static bool lift(Shared *known, uint node) {
    return peek(known) < node && atomic_max(known, node) < node;
}

// Passes both on along each edge. What the known node knows is passed too, which shortens long paths.
kernel void spread(GRAPH, global const ulong *classes, Shared *from, Shared *to, Shared *has_changed) {
    bool changed = false;
    FOR_TEAMS(number, piece_count) {
        Piece piece = piece_at(number);
        ulong own_class = classes[piece.node];
        if (own_class == FINISHED || piece.start + LANE >= piece.end) continue;
        uint source = peek(from + peek(from + piece.node));
        uint reached = piece.node;
        FOR_ENTRIES(entry, piece) {
            uint target = targets[entry];
            if (classes[target] != own_class) continue;
            changed |= lift(from + target, source);
            reached = max(reached, peek(to + target));
        }
        changed |= lift(to + piece.node, peek(to + reached));
    }
    if (changed) raise_flag(has_changed);
}
