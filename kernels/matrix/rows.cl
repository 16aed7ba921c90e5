// Moves the rows of dense matrices. One work-item for each of the `total` elements that move.
#include "real.cl"

// Row i of `out` becomes row listed[i] of `matrix`.
kernel void take_rows(global Real *out, global const Real *matrix, global const uint *listed,
                      uint width, ulong total)
{
    const size_t at = get_global_id(0);
    if (at < total)
        out[at] = matrix[(size_t)listed[at / width] * width + at % width];
}

// Row listed[i] of `matrix` becomes row i of `rows`. No row is listed twice.
kernel void put_rows(global Real *matrix, global const Real *rows, global const uint *listed,
                     uint width, ulong total)
{
    const size_t at = get_global_id(0);
    if (at < total)
        matrix[(size_t)listed[at / width] * width + at % width] = rows[at];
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
    MEET;
    for (uint i = ITEM / 32; i < 32; i += GROUP / 32)
        if (left + i < width && top + lane < height)
            out[(size_t)(left + i) * height + top + lane] = tile[lane][i];
}
