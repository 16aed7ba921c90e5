// Moves the rows of dense matrices. Unless a kernel says otherwise, it has one work-item for each of
// the `total` elements that it writes.
#include "real.cl"

// Row i of `out` becomes row indices[i] of `matrix`, or zeros if there is none.
kernel void take_rows(global Real *out, global const Real *matrix, global const uint *indices,
                      uint height, uint width, ulong total)
{
    const size_t at = get_global_id(0);
    if (at >= total)
        return;
    const uint row = indices[at / width];
    out[at] = row < height ? matrix[(size_t)row * width + at % width] : 0;
}

// Row indices[i] of `matrix`, if there is one, becomes row i of `rows`. The indices all differ.
kernel void put_rows(global Real *matrix, global const Real *rows, global const uint *indices,
                     uint height, uint width, ulong total)
{
    const size_t at = get_global_id(0);
    if (at < total && indices[at / width] < height)
        matrix[(size_t)indices[at / width] * width + at % width] = rows[at];
}

// Scatter-add is a stable sort of the indices and a segmented sum, so it needs no atomics, and adds
// in a fixed order. sort.cl sorts floats. Positive normal floats have the order of their bits.
#define key_of(index) as_float((index) + 0x00800000u)

kernel void index_keys(global float *keys, global const uint *indices, uint height, uint total)
{
    if (get_global_id(0) < total)
        keys[get_global_id(0)] = key_of(min(indices[get_global_id(0)], height));
}

// `keys` has `count` sorted keys, and `sources` says which of the `rows` each one belongs to.
kernel void add_sorted_rows(global Real *out, global const Real *rows, global const float *keys,
                            global const uint *sources, uint count, uint width, ulong total)
{
    const size_t at = get_global_id(0);
    if (at >= total)
        return;
    const float key = key_of((uint)(at / width));
    uint first = 0;
    for (uint end = count; first < end;) {
        const uint middle = first + (end - first) / 2;
        if (keys[middle] < key)
            first = middle + 1;
        else
            end = middle;
    }
    Real sum = 0;
    for (uint i = first; i < count && keys[i] == key; i++)
        sum += rows[(size_t)sources[i] * width + at % width];
    out[at] = sum;
}

// One group for each tile of 32 x 32.
kernel IN_GROUPS void transpose(global Real *out, global const Real *matrix, uint height, uint width)
{
    local Real tile[32][33];
    const uint across = (width + 31) / 32, lane = ITEM % 32;
    const uint top = get_group_id(0) / across * 32, left = get_group_id(0) % across * 32;
    for (uint i = ITEM / 32; i < 32; i += GROUP / 32)
        if (top + i < height && left + lane < width)
            tile[i][lane] = matrix[(size_t)(top + i) * width + left + lane];
    BARRIER;
    for (uint i = ITEM / 32; i < 32; i += GROUP / 32)
        if (left + i < width && top + lane < height)
            out[(size_t)(left + i) * height + top + lane] = tile[lane][i];
}
