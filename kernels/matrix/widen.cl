// Reads narrow rows as floats.
#include "stored.cl"

// All rows, or if `has_indices` those at the indices. One that is out of range gives zeros.
// One work-item for each number of the result.
kernel void widen_rows(global float *out, global const Stored *matrix, global const uint *indices,
                       uint has_indices, uint height, uint width, ulong total)
{
    const size_t at = get_global_id(0);
    if (at >= total)
        return;
    const uint row = has_indices ? indices[at / width] : at / width;
    out[at] = row < height ? stored_one(matrix + (size_t)row * pitch_of(width), at % width) : 0;
}
