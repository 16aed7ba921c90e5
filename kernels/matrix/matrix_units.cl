// GEMM on the matrix units of NVIDIA's Ampere and later, through PTX. Its portable twin is narrow.cl
// followed by dense.cl. GROUP must be 256.
//
// A *line* is a row of a, or a column of b. A *fragment* is 16 lines by STEP terms, as the 16 bytes that each
// of a warp's 32 lanes gives to `mma`. `pack` rounds an input and lays it out in fragments, with zeros
// around it. So `multiply` checks no bounds, and all of its loads are contiguous.
//
// `mma` fixes which lane has which line and term, but not their order in the matrix. Here a lane has
// neighbouring terms, and its lines are such that it ends with four neighbouring columns.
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

// A group takes 256 rows by 128 columns, and each of its warps 64 by 64. The fragments of 128 lines
// for one step are a *panel*, of one uint4 for each item.
#ifndef STAGES
#define STAGES 4
#endif
#define LANE (ITEM % 32)
#define first_line_of(lane) ((lane) / 8 * 4 + (lane) / 4 % 2)

// One group for each panel. A matrix's panels go by blocks of lines, and then by steps.
kernel IN_GROUPS void pack(global uint4 *panels, global const float *numbers, uint lines, uint inner,
                           uint line_stride, uint term_stride, uint steps)
{
    const uint first_line = get_group_id(0) / steps * 128 + ITEM / 32 * 16 + first_line_of(LANE);
    const uint first_term = get_group_id(0) % steps * STEP + LANE % 4 * (STEP / 4);
    uint words[4];
    UNROLL for (uint word = 0; word < 4; word++) {
        const uint line = first_line + word % 2 * 2;
        words[word] = 0;
        UNROLL for (uint i = 0; i < STEP / 8; i++) {
            const uint term = first_term + word / 2 * (STEP / 8) + i;
            const float number = line < lines && term < inner
                ? numbers[(size_t)line * line_stride + (size_t)term * term_stride] : 0;
            words[word] |= narrow_bits(number) << 16 * i;
        }
    }
    panels[get_global_id(0)] = (uint4)(words[0], words[1], words[2], words[3]);
}

#define MMA(sum, a, b0, b1) \
    asm("mma.sync.aligned." SHAPE " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3]) \
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1))

inline void start_copy(local uint4 *to, global const uint4 *from)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"((uint)(size_t)to), "l"(from) : "memory");
}

// One group for each tile, and each part of `part_steps`. Both `steps` and that are even. `out` gets a
// height x width matrix for each part.
kernel IN_GROUPS void multiply(global float *out, global const uint4 *a, global const uint4 *b,
                               uint height, uint width, uint steps, uint part_steps)
{
    // For each stage, two panels of a and one of b.
    local uint4 stages[STAGES][3 * 256];
    const uint across = (width + 127) / 128, down = (height + 255) / 256;
    const uint tile = get_group_id(0) % (across * down), part = get_group_id(0) / (across * down);
    // Groups that run together share the longer side.
    const uint tile_row = across < 2 * down ? tile / across : tile % down;
    const uint tile_column = across < 2 * down ? tile % across : tile / down;
    const uint count = min(part_steps, steps - part * part_steps);
    a += ((size_t)2 * tile_row * steps + part * part_steps) * 256 + ITEM;
    b += ((size_t)tile_column * steps + part * part_steps) * 256 + ITEM;
    const uint warp_row = ITEM / 64, warp_column = ITEM / 32 % 2;

#define REQUEST(step) \
    if ((step) < count) { \
        local uint4 *stage = stages[(step) % STAGES] + ITEM; \
        start_copy(stage, a + (size_t)(step) * 256); \
        start_copy(stage + 256, a + ((size_t)steps + (step)) * 256); \
        start_copy(stage + 512, b + (size_t)(step) * 256); \
    } \
    asm volatile("cp.async.commit_group;" ::: "memory");
#define AWAIT(pending) asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory"); BARRIER;
#define LOAD(step, slot) \
    UNROLL for (uint i = 0; i < 4; i++) { \
        left[slot][i] = stages[(step) % STAGES][(4 * warp_row + i) * 32 + LANE]; \
        right[slot][i] = stages[(step) % STAGES][512 + (4 * warp_column + i) * 32 + LANE]; \
    }

    float sums[4][8][4];
    UNROLL for (uint i = 0; i < 4 * 8 * 4; i++)
        sums[i / 32][i / 4 % 8][i % 4] = 0;
    uint4 left[2][4], right[2][4];
    UNROLL for (uint step = 0; step < STAGES; step++) {
        REQUEST(step)
    }
    AWAIT(STAGES - 1)
    LOAD(0, 0)
    for (uint pair = 0; pair < count; pair += 2) {
        UNROLL for (uint slot = 0; slot < 2; slot++) {
            // All warps have this step in registers, so its stage is free. The next step has arrived.
            AWAIT(STAGES - 2)
            REQUEST(pair + slot + STAGES)
            LOAD(pair + slot + 1, 1 - slot)
            UNROLL for (uint i = 0; i < 4; i++)
                UNROLL for (uint j = 0; j < 4; j++) {
                    MMA(sums[i][2 * j], left[slot][i], right[slot][j].x, right[slot][j].z);
                    MMA(sums[i][2 * j + 1], left[slot][i], right[slot][j].y, right[slot][j].w);
                }
        }
    }

    out += (size_t)part * height * width;
    UNROLL for (uint i = 0; i < 8; i++) {
        const uint row = tile_row * 256 + warp_row * 64 + i / 2 * 16 + first_line_of(LANE) + i % 2 * 2;
        UNROLL for (uint j = 0; j < 4; j++) {
            const uint column = tile_column * 128 + warp_column * 64 + j * 16 + LANE % 4 * 4;
            const float4 four = (float4)(sums[i / 2][2 * j][i % 2 * 2], sums[i / 2][2 * j][i % 2 * 2 + 1],
                                         sums[i / 2][2 * j + 1][i % 2 * 2], sums[i / 2][2 * j + 1][i % 2 * 2 + 1]);
            global float *to = out + (size_t)row * width + column;
            if (row >= height || column >= width)
                continue;
            if (width % 4 == 0) {
                *(global float4 *)to = four;
                continue;
            }
            to[0] = four.x;
            if (column + 1 < width) to[1] = four.y;
            if (column + 2 < width) to[2] = four.z;
            if (column + 3 < width) to[3] = four.w;
        }
    }
}
