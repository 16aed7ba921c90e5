// GEMM on matrix units. Its portable twin is narrow.cl followed by dense.cl.
#include "narrow.cl"

#if defined(TF32)
#define STEP 8
#define SHAPE "m16n8k8.row.col.f32.tf32.tf32.f32"
#elif defined(BF16)
#define STEP 16
#define SHAPE "m16n8k16.row.col.f32.bf16.bf16.f32"
#else
#define STEP 16
#define SHAPE "m16n8k16.row.col.f32.f16.f16.f32"
#endif
#include "mma.cl"

// The floats in a row of a warp's results in local memory, with padding against bank conflicts.
#define PITCH 72

// Rounds an input, and lays it out in panels. One group for each.
kernel IN_GROUPS void pack(global uint4 *panels, global const float *numbers, uint lines, uint inner,
                           uint line_stride, uint term_stride, uint steps, uint is_b)
{
    const uint first_line = get_group_id(0) / steps * 128 + ITEM / 32 * 16 + LANE / 4;
    const uint first_term = get_group_id(0) % steps * STEP + LANE % 4 * (STEP / 4);
    uint words[4];
    UNROLL for (uint word = 0; word < 4; word++) {
        const uint line = first_line + word % 2 * 8;
        words[word] = 0;
        UNROLL for (uint i = 0; i < STEP / 8; i++) {
            const uint term = first_term + word / 2 * (STEP / 8) + i;
            const float number = line < lines && term < inner
                ? numbers[(size_t)line * line_stride + (size_t)term * term_stride] : 0;
            words[word] |= narrow_bits(number) << 16 * i;
        }
    }
    panels[get_global_id(0)] = fragment_of(words, is_b);
}

// One group for each tile, and each part of `part_steps`. Both `steps` and that are even. `out` gets a
// height x width matrix for each part.
kernel IN_GROUPS void multiply(global float *out, global const uint4 *a, global const uint4 *b,
                               uint height, uint width, uint steps, uint part_steps)
{
    const uint across = (width + 127) / 128, down = (height + 255) / 256;
    const uint tile = get_group_id(0) % (across * down), part = get_group_id(0) / (across * down);
    // Groups that run together share the longer side.
    const uint tile_row = across < 2 * down ? tile / across : tile % down;
    const uint tile_column = across < 2 * down ? tile % across : tile / down;
    const uint count = min(part_steps, steps - part * part_steps);
    a += ((size_t)2 * tile_row * steps + part * part_steps) * 256 + ITEM;
    b += ((size_t)tile_column * steps + part * part_steps) * 256 + ITEM;
    global const uint4 *lower_a = a + (size_t)steps * 256;

    // Past the last step, that one is copied again, which spares the loop a branch.
    uint requested = 0;
#define REQUEST_NEXT(stage) { \
        const size_t offset = (size_t)min(requested++, count - 1) * 256; \
        REQUEST(stage, a + offset, lower_a + offset, b + offset) \
    }
    START_PIPELINE
    MULTIPLY_STEPS(count)

    // A warp passes 16 rows at a time through local memory, so that its stores are contiguous.
    local float *rows = (local float *)stages + ITEM / 32 * 16 * PITCH;
    const uint first_row = tile_row * 256 + WARP_ROW * 64, column = tile_column * 128 + WARP_COLUMN * 64 + LANE;
    out += ((size_t)part * height + first_row) * width + column;
    UNROLL for (uint i = 0; i < 4; i++) {
        AWAIT_COPIES(0);
        UNROLL for (uint j = 0; j < 8; j++)
            UNROLL for (uint k = 0; k < 4; k++)
                rows[(LANE / 4 + k / 2 * 8) * PITCH + j * 8 + LANE % 4 * 2 + k % 2] = sums[i][j][k];
        BARRIER;
        UNROLL for (uint row = 0; row < 16; row++, out += width)
            UNROLL for (uint j = 0; j < 64; j += 32)
                if (first_row + 16 * i + row < height && column + j < width)
                    out[j] = rows[row * PITCH + j + LANE];
    }
}
