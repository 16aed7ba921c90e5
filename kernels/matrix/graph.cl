// Searches of a square CSR matrix: level-synchronous breadth-first search with a frontier queue,
// and connected components by hooking and pointer jumping, as in Shiloach and Vishkin.
#include "path.cl"

// The work-items that share a node's edges.
#define TEAM 32

// Reaches the neighbours of the nodes from queue[frontier[0]] up to queue[frontier[1]], and appends
// them at `tail`. A node that is not yet reached has a distance of UINT_MAX. Any number of teams.
kernel void visit_level(global uint *distances, global uint *queue, global uint *tail,
                        global const uint *frontier, global const uint *offsets,
                        global const uint *columns, uint distance)
{
    const uint teams = get_global_size(0) / TEAM;
    for (uint at = frontier[0] + get_global_id(0) / TEAM; at < frontier[1]; at += teams) {
        const uint node = queue[at], end = offsets[node + 1];
        for (uint entry = offsets[node] + get_global_id(0) % TEAM; entry < end; entry += TEAM)
            if (atomic_min(distances + columns[entry], distance) == UINT_MAX)
                queue[atomic_inc(tail)] = columns[entry];
    }
}

// Only the first work-item acts.
kernel void advance_frontier(global uint *frontier, global const uint *tail)
{
    if (get_global_id(0) == 0)
        frontier[0] = frontier[1], frontier[1] = *tail;
}

// For each edge between two trees, hangs the greater root under the lesser. `parents` starts as
// a copy of `roots`. One work-item for each mark.
kernel void hook_trees(global uint *parents, global uint *joins, global const uint *roots,
                       global const uint *path, global const uint *offsets,
                       global const uint *columns, uint steps)
{
    const uint mark = get_global_id(0);
    if (mark >= last_mark(steps))
        return;
    uint row = path[mark];
    bool has_joined = false;
    const uint last = entry_at(mark + 1, path[mark + 1], steps);
    for (uint entry = entry_at(mark, row, steps); entry < last; entry++) {
        while (offsets[row + 1] <= entry)
            row++;
        const uint a = roots[row], b = roots[columns[entry]];
        if (a != b) {
            atomic_min(parents + max(a, b), min(a, b));
            has_joined = true;
        }
    }
    if (has_joined)
        atomic_or(joins, 1);
}

// Gives each node its 16th ancestor, or its root.
kernel void jump_pointers(global uint *out, global const uint *parents, uint count)
{
    if (get_global_id(0) >= count)
        return;
    uint node = get_global_id(0);
    for (uint level = 0; level < 16 && parents[node] != node; level++)
        node = parents[node];
    out[get_global_id(0)] = node;
}
