// Gustavson's SpGEMM, for some rows of a product, into dense rows. A sum of 0 becomes NaN.
#include "real.cl"

// One group for each of the `queries`, which are rows of the left matrix. The columns in one row of
// b all differ, so the sums need no atomics, and have the same bits on every run.
kernel IN_GROUPS void multiply_rows(global Real *scores, global const uint *queries,
                                   global const uint *offsets, global const uint *columns,
                                   global const Real *entries, global const uint *b_offsets,
                                   global const uint *b_columns, global const Real *b_entries,
                                   uint count)
{
    const uint query = queries[get_group_id(0)];
    scores += get_group_id(0) * (size_t)count;
    for (uint row = ITEM; row < count; row += GROUP)
        scores[row] = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (uint entry = offsets[query]; entry < offsets[query + 1]; entry++) {
        const Real weight = entries[entry];
        const uint column = columns[entry], end = weight == 0 ? 0 : b_offsets[column + 1];
        for (uint at = b_offsets[column] + ITEM; at < end; at += GROUP)
            scores[b_columns[at]] += weight * b_entries[at];
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
    for (uint row = ITEM; row < count; row += GROUP)
        if (scores[row] == 0)
            scores[row] = NAN;
}
