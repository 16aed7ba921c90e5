// mma.cl for any GPU with `mma`, of which each warp multiplies 64 by 64 lines from its registers.
//
// A stage has a quarter of a step. Each 16 lines of that are a *fragment*, of four matrices of eight 16-byte rows.

// A fourth stage would fill all 48 KiB of local memory, of which the driver takes a few bytes.
#define STAGES 3
#define PIECE_ROW(i) (ITEM / 64 * 64 + 16 * (i))
#define PIECE_COLUMN(i) (ITEM / 32 % 2 * 64)

// A warp copies one fragment of each 128 lines. Two neighbouring lanes copy neighbouring chunks of one row.
#define LINE_HALF(is_across) (is_across ? LANE % 2 : LANE / 16)
#define TERM_HALF(is_across) (is_across ? LANE / 16 : LANE % 2)
#define SOURCE(quarter, is_across) \
    (((is_across ? quarter : ITEM / 32 % 4) * 16 + LANE / 16 * 8 + LANE / 2 % 8) * 8 \
     + (((is_across ? ITEM / 32 % 4 : quarter) * 2 + LANE % 2) ^ LANE / 2 % 8))
// `mma` takes the matrices of a in the order of their terms, and those of b in the order of their lines.
#define A_PLACE (ITEM / 32 * 32 + TERM_HALF(A_ACROSS) * 16 + LINE_HALF(A_ACROSS) * 8 + LANE / 2 % 8)
#define B_PLACE (ITEM / 32 * 32 + LINE_HALF(B_ACROSS) * 16 + TERM_HALF(B_ACROSS) * 8 + LANE / 2 % 8)
#define OWN_OF(blocks, pair) (ITEM < 128 ? blocks[2 * (pair)] : blocks[2 * (pair) + 1])

#define START_COPY(to, from) \
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(ADDRESS(to)), "l"(from) : "memory")
#define AWAIT_COPIES(pending) asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory"); BARRIER
// After the last step, the pointers stay. So it is copied again, which spares the loop a branch.
#define REQUEST(stage, quarter) { \
        START_COPY(stages[stage] + A_PLACE, a + OWN_OF(a_blocks, 0) + SOURCE((quarter), A_ACROSS)); \
        START_COPY(stages[stage] + 256 + A_PLACE, a + OWN_OF(a_blocks, 1) + SOURCE((quarter), A_ACROSS)); \
        START_COPY(stages[stage] + 512 + B_PLACE, b + OWN_OF(b_blocks, 0) + SOURCE((quarter), B_ACROSS)); \
        asm volatile("cp.async.commit_group;" ::: "memory"); \
        if ((quarter) == 3 && ++requested < step_count) { NEXT_STEP; } \
    }

#define LOAD_AS(suffix, to, from) \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" suffix ".shared.b16 {%0,%1,%2,%3}, [%4];" \
                 : "=r"(to.x), "=r"(to.y), "=r"(to.z), "=r"(to.w) : "r"(ADDRESS(from)) : "memory")
#define LOAD(to, from, is_across) if (is_across) LOAD_AS(".trans", to, from); else LOAD_AS("", to, from)
#define LOAD_FRAGMENTS(slot, i) { \
        LOAD(left[slot][i], stages[stage] + PIECE_ROW(i) * 2 + LANE, A_ACROSS); \
        LOAD(right[slot][i], stages[stage] + 512 + PIECE_COLUMN(i) * 2 + (i) * 32 + LANE, B_ACROSS); \
    }
#define MMA(sum, a, b0, b1) \
    asm volatile("mma.sync.aligned.m16n8" TERMS ".row.col" TYPES ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3]) \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1))

#define START_PIPELINE \
    local uint4 stages[STAGES][3 * 256]; \
    struct { uint x, y, z, w; } left[2][4], right[2][4]; \
    uint stage = 0, requested = 0; \
    UNROLL for (uint quarter = 0; quarter < STAGES; quarter++) \
        REQUEST(quarter, quarter) \
    AWAIT_COPIES(STAGES - 1); \
    UNROLL for (uint i = 0; i < 4; i++) \
        LOAD_FRAGMENTS(0, i)

#define MULTIPLY_STEPS(count) \
    CLEAR_SUMS \
    for (uint step = 0; step < (count); step++) { \
        UNROLL for (uint quarter = 0; quarter < 4; quarter++) { \
            /* All warps have this quarter in registers, so its stage is free. The next has arrived. */ \
            AWAIT_COPIES(STAGES - 2); \
            REQUEST(stage, (quarter + STAGES) % 4) \
            stage = stage == STAGES - 1 ? 0 : stage + 1; \
            UNROLL for (uint i = 0; i < 4; i++) { \
                LOAD_FRAGMENTS(1 - quarter % 2, i) \
                UNROLL for (uint j = 0; j < 4; j++) { \
                    MMA(sums[i][2 * j], left[quarter % 2][i], right[quarter % 2][j].x, right[quarter % 2][j].y); \
                    MMA(sums[i][2 * j + 1], left[quarter % 2][i], right[quarter % 2][j].z, right[quarter % 2][j].w); \
                } \
            } \
        } \
    } \
    if (requested >= step_count) \
        asm volatile("cp.async.wait_group 0;" ::: "memory");
