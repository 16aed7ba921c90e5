// The inner loop of a product on the matrix units of NVIDIA's Ampere and later, through PTX. GROUP must be 256.
// The includer defines STEP, and the SHAPE of `mma`.
//
// A *line* is a row of a, or a column of b. A *fragment* is 16 lines by STEP terms, as the 16 bytes that each
// of a warp's 32 lanes gives to `mma`. The inputs are laid out in fragments beforehand, with zeros around them.
// So the loop checks no bounds, and all of its loads are contiguous.
//
// `mma` fixes which lane has which line and term, but not their order in the matrix. Here a lane has
// neighbouring terms.
//
// A group takes 256 rows by 128 columns, and each of its warps 64 by 64. The fragments of 128 lines
// for one step are a *panel*, of one uint4 for each item. A matrix's panels go by blocks of lines, and then by steps.

// A fourth stage would fill all 48 KiB of local memory, of which the driver takes a few bytes.
#define STAGES 3
#define LANE (ITEM % 32)
#define WARP_ROW (ITEM / 64)
#define WARP_COLUMN (ITEM / 32 % 2)

// A lane's words of two lines, each with its first terms and its last. `mma` takes the two words of one
// line of b from neighbouring registers.
#define fragment_of(words, is_b) (uint4)(words[0], is_b ? words[2] : words[1], is_b ? words[1] : words[2], words[3])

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

// Starts to copy the panels of one step. The kernel defines REQUEST_NEXT(stage) by this.
#define REQUEST(stage, upper_a, lower_a, b) { \
        START_COPY(stages[stage] + ITEM, upper_a); \
        START_COPY(stages[stage] + 256 + ITEM, lower_a); \
        START_COPY(stages[stage] + 512 + ITEM, b); \
        asm volatile("cp.async.commit_group;" ::: "memory"); \
    }
#define LOAD_FRAGMENTS(slot, i) { \
        LOAD(left[slot][i], stages[stage] + (4 * WARP_ROW + i) * 32 + LANE); \
        LOAD(right[slot][i], stages[stage] + 512 + (4 * WARP_COLUMN + i) * 32 + LANE); \
    }

// Declares the stages, each with two panels of a and one of b, and fills them.
#define START_PIPELINE \
    local uint4 stages[STAGES][3 * 256]; \
    struct { uint x, y, z, w; } left[2][4], right[2][4]; \
    uint stage = 0; \
    UNROLL for (uint step = 0; step < STAGES; step++) \
        REQUEST_NEXT(step) \
    AWAIT_COPIES(STAGES - 1); \
    UNROLL for (uint i = 0; i < 4; i++) \
        LOAD_FRAGMENTS(0, i)

// Declares `sums`, as those of the next `count` steps, an even number. Sum [i][j][k] is of the warp's row
// 16 * i + LANE / 4 + k / 2 * 8, and of its column 8 * j + LANE % 4 * 2 + k % 2.
#define MULTIPLY_STEPS(count) \
    float sums[4][8][4]; \
    UNROLL for (uint i = 0; i < 4 * 8 * 4; i++) \
        sums[i / 32][i / 4 % 8][i % 4] = 0; \
    for (uint pair = 0; pair < (count); pair += 2) { \
        UNROLL for (uint slot = 0; slot < 2; slot++) { \
            /* All warps have this step in registers, so its stage is free. The next step has arrived. */ \
            AWAIT_COPIES(STAGES - 2); \
            REQUEST_NEXT(stage) \
            stage = stage == STAGES - 1 ? 0 : stage + 1; \
            UNROLL for (uint i = 0; i < 4; i++) { \
                LOAD_FRAGMENTS(1 - slot, i) \
                UNROLL for (uint j = 0; j < 4; j++) { \
                    MMA(sums[i][2 * j], left[slot][i], right[slot][j].x, right[slot][j].y); \
                    MMA(sums[i][2 * j + 1], left[slot][i], right[slot][j].z, right[slot][j].w); \
                } \
            } \
        } \
    }
