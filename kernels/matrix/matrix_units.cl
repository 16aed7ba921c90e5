// GEMM on the matrix units of NVIDIA's Ampere and later, through PTX. Its portable twin is narrow.cl
// followed by dense.cl. GROUP must be 256.
//
// A *line* is a row of a, or a column of b. A *fragment* is 16 lines by STEP terms, as the 16 bytes that each
// of a warp's 32 lanes gives to `mma`. `pack` rounds an input and lays it out in fragments, with zeros
// around it. So `multiply` checks no bounds, and all of its loads are contiguous.
//
// `mma` fixes which lane has which line and term, but not their order in the matrix. Here a lane has
// neighbouring terms.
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
// A fourth stage would fill all 48 KiB of local memory, of which the driver takes a few bytes.
#define STAGES 3
#define LANE (ITEM % 32)
// The floats in a row of a warp's results in local memory, with padding against bank conflicts.
#define PITCH 72

// One group for each panel. A matrix's panels go by blocks of lines, and then by steps.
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
    // `mma` takes the two words of one line of b from neighbouring registers.
    panels[get_global_id(0)] = (uint4)(words[0], is_b ? words[2] : words[1], is_b ? words[1] : words[2], words[3]);
}

#define MMA(sum, a, b0, b1) \
    asm volatile("mma.sync.aligned." SHAPE " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3]) \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1))
#define ADDRESS(pointer) "r"((uint)(size_t)(pointer))
#define START_COPY(to, from) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: ADDRESS(to), "l"(from) : "memory")
#define AWAIT_COPIES(pending) asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory"); BARRIER
// The compiler would put off a plain load until its use.
#define LOAD(to, from) \
    asm volatile("ld.shared.v4.u32 {%0,%1,%2,%3}, [%4];" \
                 : "=r"(to.x), "=r"(to.y), "=r"(to.z), "=r"(to.w) : ADDRESS(from) : "memory")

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
    global const uint4 *lower_a = a + (size_t)steps * 256;
    const uint warp_row = ITEM / 64, warp_column = ITEM / 32 % 2;

    // Past the last step, that one is copied again, which spares the loop a branch.
#define REQUEST(step, stage) { \
        const size_t offset = (size_t)min((uint)(step), count - 1) * 256; \
        START_COPY(stages[stage] + ITEM, a + offset); \
        START_COPY(stages[stage] + 256 + ITEM, lower_a + offset); \
        START_COPY(stages[stage] + 512 + ITEM, b + offset); \
        asm volatile("cp.async.commit_group;" ::: "memory"); \
    }
#define LOAD_FRAGMENTS(slot, stage, i) { \
        LOAD(left[slot][i], stages[stage] + (4 * warp_row + i) * 32 + LANE); \
        LOAD(right[slot][i], stages[stage] + 512 + (4 * warp_column + i) * 32 + LANE); \
    }

    float sums[4][8][4];
    UNROLL for (uint i = 0; i < 4 * 8 * 4; i++)
        sums[i / 32][i / 4 % 8][i % 4] = 0;
    struct { uint x, y, z, w; } left[2][4], right[2][4];
    UNROLL for (uint step = 0; step < STAGES; step++)
        REQUEST(step, step)
    AWAIT_COPIES(STAGES - 1);
    UNROLL for (uint i = 0; i < 4; i++)
        LOAD_FRAGMENTS(0, 0, i)
    for (uint pair = 0, stage = 0; pair < count; pair += 2) {
        UNROLL for (uint slot = 0; slot < 2; slot++) {
            // All warps have this step in registers, so its stage is free. The next step has arrived.
            AWAIT_COPIES(STAGES - 2);
            REQUEST(pair + slot + STAGES, stage)
            stage = stage == STAGES - 1 ? 0 : stage + 1;
            UNROLL for (uint i = 0; i < 4; i++) {
                LOAD_FRAGMENTS(1 - slot, stage, i)
                UNROLL for (uint j = 0; j < 4; j++) {
                    MMA(sums[i][2 * j], left[slot][i], right[slot][j].x, right[slot][j].y);
                    MMA(sums[i][2 * j + 1], left[slot][i], right[slot][j].z, right[slot][j].w);
                }
            }
        }
    }

    // A warp passes 16 rows at a time through local memory, so that its stores are contiguous.
    local float *rows = (local float *)stages + ITEM / 32 * 16 * PITCH;
    const uint first_row = tile_row * 256 + warp_row * 64, column = tile_column * 128 + warp_column * 64 + LANE;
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
