// The dot products of some rows of a sparse matrix with all of its rows. Those of 0 become NaN.
#include "real.cl"

// One group for each of the `queries`. The holders are the transposed matrix. The rows that hold
// one column differ, so their sums need no atomics, and have the same bits on every run.
kernel IN_GROUPS void overlap_rows(global Real *scores, global const uint *queries,
                                   global const uint *starts, global const uint *columns,
                                   global const Real *entries, global const uint *holder_starts,
                                   global const uint *holders, global const Real *holder_entries,
                                   uint count)
{
    const uint query = queries[get_group_id(0)];
    scores += get_group_id(0) * (size_t)count;
    for (uint row = ITEM; row < count; row += GROUP)
        scores[row] = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (uint entry = starts[query]; entry < starts[query + 1]; entry++) {
        const Real weight = entries[entry];
        const uint column = columns[entry], end = weight == 0 ? 0 : holder_starts[column + 1];
        for (uint at = holder_starts[column] + ITEM; at < end; at += GROUP)
            scores[holders[at]] += weight * holder_entries[at];
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
    for (uint row = ITEM; row < count; row += GROUP)
        if (scores[row] == 0)
            scores[row] = NAN;
}
