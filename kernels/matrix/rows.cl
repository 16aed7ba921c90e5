// Moves the rows of dense matrices. Unless a kernel says otherwise, it has one work-item for each of
// the `total` elements that it writes.
#include "segments.cl"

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

// The keys of indices, for sort.cl. Those from `height` on become that.
kernel void index_keys(global float *keys, global const uint *indices, uint height, uint total)
{
    if (get_global_id(0) < total)
        keys[get_global_id(0)] = key_of(min(indices[get_global_id(0)], height));
}

// Sorts a few such keys in one launch, by counting those before each. COUNTERS work-items for each.
#define COUNTERS 32
kernel IN_GROUPS void rank_indices(global float *keys, global uint *sources, global const uint *indices,
                                   uint height, uint total)
{
    local uint counts[GROUP];
    const uint source = get_global_id(0) / COUNTERS;
    const uint index = min(indices[min(source, total - 1)], height);
    uint rank = 0;
    // No branch comes between eight loads, so they are under way together.
    for (uint first = ITEM % COUNTERS; first < total; first += 8 * COUNTERS)
        UNROLL for (uint i = 0; i < 8; i++) {
            const uint other = first + i * COUNTERS;
            rank += (other < total) & (min(indices[min(other, total - 1)], height) < index + (other < source));
        }
    counts[ITEM] = rank;
    BARRIER;
    if (ITEM % COUNTERS != 0 || source >= total)
        return;
    for (uint i = 1; i < COUNTERS; i++)
        rank += counts[ITEM + i];
    keys[rank] = key_of(index), sources[rank] = source;
}

// Adds up the parts of a product.
kernel void add_parts(global Real *out, global const Real *parts, uint count, ulong total)
{
    if (get_global_id(0) >= total)
        return;
    Real sum = 0;
    UNROLL_BY_8 for (uint part = 0; part < count; part++)
        sum += parts[part * total + get_global_id(0)];
    out[get_global_id(0)] = sum;
}

// Scatter-add. `keys` has `count` sorted keys, and `sources` says which of the `rows` each one belongs to.
kernel void add_sorted_rows(global Real *out, global const Real *rows, global const float *keys,
                            global const uint *sources, uint count, uint width, ulong total)
{
    const size_t at = get_global_id(0);
    if (at >= total)
        return;
    const uint row = at / width;
    Real sum = 0;
    const uint start = segment_start(keys, count, row), end = segment_start(keys, count, row + 1);
    rows += at - (size_t)row * width;
    UNROLL_BY_8 for (uint i = start; i < end; i++)
        sum += rows[(size_t)sources[i] * width];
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
