// Brandes's algorithm from TEAM sources at once, each in its own lane of a team.
//
// A node's *level* in one search is the most edges on a shortest path to it. For each level, a *mask* of each node
// has the lanes in which it has that level. Counts and shares are pulled from the neighbours in a fixed order, so
// they have the same bits in every run.
#include "pieces.cl"

#define OWN_BIT (1u << LANE)
#define OWN(node) ((size_t)(node) * TEAM + LANE)
// Without lengths, only the masks say which edges are on shortest paths.
#define LENGTHS global const double *lengths, global const double *distances, double tolerance

// Whether an edge is on a shortest path, as on the CPU.
static bool is_on_path(LENGTHS, uint from, uint to, double length) {
    double start = distances[OWN(from)], end = distances[OWN(to)];
    return start + length - end <= fmin(end * tolerance, length / 2) && start < end;
}

kernel void start_at(uint source_count, global const uint *sources, global uint *masks, global double *paths,
                     global double *distances) {
    FOR_EACH(lane, source_count) {
        masks[sources[lane]] = 1u << lane;
        paths[OWN(sources[lane])] = 1;
        if (distances) distances[OWN(sources[lane])] = 0;
    }
}

// The next level of a breadth-first search.
kernel void spread(GRAPH, global const uint *masks, global const uint *seen, Shared *next) {
    FOR_TEAMS(number, piece_count) {
        Piece piece = piece_at(number);
        uint mask = masks[piece.node];
        if (mask == 0) continue;
        FOR_ENTRIES(entry, piece) {
            uint target = targets[entry], fresh = mask & ~seen[target];
            if (fresh && (fresh & ~peek(next + target))) atomic_or(next + target, fresh);
        }
    }
}

// Adds a mask to those that were seen.
kernel void note(uint node_count, global const uint *masks, global uint *seen, Shared *has_any) {
    FOR_EACH(node, node_count)
        if (masks[node]) seen[node] |= masks[node], raise_flag(has_any);
}

// A round of the Bellman-Ford algorithm. Here the masks are of the lanes whose distance has just fallen.
kernel void relax(GRAPH, global const double *lengths, SharedWide *distances, global const uint *masks,
                  Shared *next) {
    FOR_TEAMS(number, piece_count) {
        Piece piece = piece_at(number);
        if (!(masks[piece.node] & OWN_BIT)) continue;
        double distance = as_double(peek_wide(distances + OWN(piece.node)));
        for (uint entry = piece.start; entry < piece.end; entry++) {
            SharedWide *known = distances + OWN(targets[entry]);
            ulong through = as_ulong(distance + lengths[entry]);
            if (through < peek_wide(known) && through < atom_min(known, through))
                atomic_or(next + targets[entry], OWN_BIT);
        }
    }
}

// Counts the edges of shortest paths into each node. An edge that adds nothing is left to the CPU.
kernel void count_parents(GRAPH, LENGTHS, Shared *parents, Shared *has_empty_edge) {
    FOR_TEAMS(number, piece_count) {
        Piece piece = piece_at(number);
        double distance = distances[OWN(piece.node)];
        for (uint entry = piece.start; entry < piece.end && !isinf(distance); entry++) {
            uint target = targets[entry];
            if (distance + lengths[entry] == distance && target != piece.node) raise_flag(has_empty_edge);
            if (is_on_path(lengths, distances, tolerance, piece.node, target, lengths[entry]))
                atomic_inc(parents + OWN(target));
        }
    }
}

// The next level has the nodes whose last parents are in this one.
kernel void release(GRAPH, LENGTHS, Shared *parents, global const uint *masks, Shared *next) {
    FOR_TEAMS(number, piece_count) {
        Piece piece = piece_at(number);
        if (!(masks[piece.node] & OWN_BIT)) continue;
        for (uint entry = piece.start; entry < piece.end; entry++) {
            uint target = targets[entry];
            if (is_on_path(lengths, distances, tolerance, piece.node, target, lengths[entry])
                && atomic_dec(parents + OWN(target)) == 1)
                atomic_or(next + target, OWN_BIT);
        }
    }
}

// For each piece of a level, adds up the `numbers` of the children, or with the transposed graph those of the
// parents. `order` then has the place of each entry's length, and `others` is the level of either.
kernel void pull(GRAPH, LENGTHS, global const uint *order, global const uint *masks, global const uint *others,
                 global const double *numbers, global double *sums) {
    FOR_TEAMS(number, piece_count) {
        Piece piece = piece_at(number);
        if (!(masks[piece.node] & OWN_BIT)) continue;
        double sum = 0;
        if (lengths) {
            for (uint entry = piece.start; entry < piece.end; entry++) {
                uint other = targets[entry];
                if (order ? is_on_path(lengths, distances, tolerance, other, piece.node, lengths[order[entry]])
                          : is_on_path(lengths, distances, tolerance, piece.node, other, lengths[entry]))
                    sum += numbers[OWN(other)];
            }
        } else {
            // Eight at a time, so that their loads are under way together.
            for (uint entry = piece.start; entry < piece.end; entry += 8) {
                double terms[8];
                for (uint i = 0; i < 8; i++) {
                    uint other = targets[min(entry + i, piece.end - 1)];
                    terms[i] = (entry + i < piece.end) & (others[other] >> LANE) ? numbers[OWN(other)] : 0;
                }
                for (uint i = 0; i < 8; i++) sum += terms[i];
            }
        }
        sums[OWN(number)] = sum;
    }
}

// Adds up each node's pieces. On the way out, that is its number of paths. On the way back, its first sum becomes
// the source's dependency on it, and its number what each of its paths passes on to a parent.
kernel void finish_level(GRAPH, uint is_back, global const uint *masks, global double *numbers, global double *sums,
                         Shared *has_overflowed) {
    FOR_TEAMS(node, node_count) {
        if (!(masks[node] & OWN_BIT)) continue;
        double sum = sums[OWN(node)];
        for (uint block = FIRST_BLOCK(node), end = END_BLOCK(node); block < end; block++)
            sum += sums[OWN(node_count + block)];
        if (is_back) {
            sums[OWN(node)] = numbers[OWN(node)] * sum;
            numbers[OWN(node)] = 1 / numbers[OWN(node)] + sum;
        } else {
            numbers[OWN(node)] = sum;
            if (isinf(sum)) raise_flag(has_overflowed);
        }
    }
}

kernel void add_dependencies(uint node_count, global const uint *seen, global const uint *sources,
                             global const double *sums, global double *totals) {
    FOR_EACH(node, node_count) {
        uint lanes = seen[node] & ~sources[node];
        double total = totals[node];
        for (uint lane = 0; lane < TEAM; lane++)
            if (lanes >> lane & 1) total += sums[(size_t)node * TEAM + lane];
        totals[node] = total;
    }
}
