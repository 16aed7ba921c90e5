// GEMM on matrix units, of two matrices in blocks. Its portable twin is narrow.cl followed by dense.cl.
#include "mma.cl"

// The floats in a row of a warp's results in local memory, with padding against bank conflicts.
#define PITCH 72

// One group for each tile, and each part of `part_steps`. `out` gets a height x width matrix for each part.
kernel IN_GROUPS void multiply(global float *out, global const uint4 *a, global const uint4 *b,
                               uint height, uint width, uint steps, uint part_steps)
{
    const uint across = (width + 127) / 128, down = (height + 255) / 256;
    const uint tile = get_group_id(0) % (across * down), part = get_group_id(0) / (across * down);
    // Groups that run together share the longer side.
    const uint tile_row = across < 2 * down ? tile / across : tile % down;
    const uint tile_column = across < 2 * down ? tile % across : tile / down;
    const uint step_count = min(part_steps, steps - part * part_steps);

    // Lines past the last are some others, whose results are not stored.
    const uint a_count = (height + 63) / 64, b_count = (width + 63) / 64;
    uint a_blocks[4], b_blocks[2];
    UNROLL for (uint i = 0; i < 4; i++)
        a_blocks[i] = min(4 * tile_row + i, a_count - 1) * (A_ACROSS ? 1 : steps) * BLOCK_CHUNKS;
    UNROLL for (uint i = 0; i < 2; i++)
        b_blocks[i] = min(2 * tile_column + i, b_count - 1) * (B_ACROSS ? 1 : steps) * BLOCK_CHUNKS;
    const uint a_step = (A_ACROSS ? a_count : 1) * BLOCK_CHUNKS, b_step = (B_ACROSS ? b_count : 1) * BLOCK_CHUNKS;
    a += (size_t)part * part_steps * a_step;
    b += (size_t)part * part_steps * b_step;
#define NEXT_STEP a += a_step, b += b_step
    START_PIPELINE
    MULTIPLY_STEPS(step_count)

    // A warp passes a piece at a time through local memory, so that its stores are contiguous.
    local float *rows = (local float *)stages + ITEM / 32 * 16 * PITCH;
    UNROLL for (uint i = 0; i < 4; i++) {
        BARRIER;
        UNROLL for (uint j = 0; j < 8; j++)
            UNROLL for (uint k = 0; k < 4; k += 2)
                *(local float2 *)(rows + (LANE / 4 + 4 * k) * PITCH + j * 8 + LANE % 4 * 2) = (float2)(sums[i][j][k], sums[i][j][k + 1]);
        BARRIER;
        const uint first_row = tile_row * 256 + PIECE_ROW(i), column = tile_column * 128 + PIECE_COLUMN(i) + LANE;
        global float *to = out + ((size_t)part * height + first_row) * width + column;
        UNROLL for (uint row = 0; row < 16; row++, to += width)
            UNROLL for (uint j = 0; j < 64; j += 32)
                if (first_row + row < height && column + j < width)
                    to[j] = rows[row * PITCH + j + LANE];
    }
}
