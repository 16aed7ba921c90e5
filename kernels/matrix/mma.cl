// The inner loop of a product on the matrix units of NVIDIA's Ampere and later, through PTX. GROUP must be 256.
//
// A *line* is a row of a, or a column of b. A group takes a tile of 256 by 128 lines, and a *step* takes one block of
// terms for each 64 lines. The rows of a block are lines, or with A_ACROSS or B_ACROSS terms.
//
// The kernel has the pointers `a` and `b` at its first step, the offsets `a_blocks[4]` and `b_blocks[2]` of the blocks of
// any step from those, and `step_count`. It defines NEXT_STEP, which moves both pointers on. Then:
//
//   START_PIPELINE          declares `stages`, and starts to fill them;
//   MULTIPLY_STEPS(count)   declares `sums`, as those of the next steps. After the last, `stages` is free.
//
// A warp has four *pieces* of 16 x 64 sums. Sum [i][j][k] is of the row PIECE_ROW(i) + LANE / 4 + k / 2 * 8, and of the
// column PIECE_COLUMN(i) + 8 * j + LANE % 4 * 2 + k % 2.
#include "blocks.cl"

#ifndef A_ACROSS
#define A_ACROSS 0
#endif
#ifndef B_ACROSS
#define B_ACROSS 0
#endif

#if defined(TF32)
#define TYPES ".f32.tf32.tf32"
#define TERMS "k8"
#elif defined(BF16)
#define TYPES ".f32.bf16.bf16"
#define TERMS "k16"
#else
#define TYPES ".f32.f16.f16"
#define TERMS "k16"
#endif

#define ADDRESS(pointer) ((uint)(size_t)(pointer))
#define CLEAR_SUMS \
    float sums[4][8][4]; \
    UNROLL for (uint i = 0; i < 4 * 8 * 4; i++) \
        sums[i / 32][i / 4 % 8][i % 4] = 0;

#ifdef WARPGROUPS
#include "mma_groups.cl"
#else
#include "mma_warps.cl"
#endif
