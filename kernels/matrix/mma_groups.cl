// mma.cl for Hopper. The copy engine fetches whole blocks, and each half of the group multiplies 128 rows with `wgmma`,
// straight from local memory.

#define STAGES 4
#define STAGE_BYTES (6 * 8192)
#define PIECE_ROW(i) (ITEM / 128 * 128 + (i) / 2 * 64 + ITEM / 32 % 4 * 16)
#define PIECE_COLUMN(i) ((i) % 2 * 64)

// Where a quarter of a step's terms are: their address, the bytes between two blocks, those between two times eight
// rows, and the swizzle.
#define DESCRIPTOR(address, quarter, is_across) \
    ((((address) + (quarter) * (is_across ? 2048 : 32)) >> 4 & 0x3fff) | (is_across ? 512UL : 1UL) << 16 | 64UL << 32 | 1UL << 62)

#define FOUR(s) "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3])
#define PIECE(s) FOUR(s[0]), FOUR(s[1]), FOUR(s[2]), FOUR(s[3]), FOUR(s[4]), FOUR(s[5]), FOUR(s[6]), FOUR(s[7])
#ifdef TF32
#define ORIENTATIONS ""
#else
#define ORIENTATIONS ", %66, %67"
#endif
#define WGMMA(left, right, a_descriptor, b_descriptor) \
    asm volatile("wgmma.mma_async.sync.aligned.m64n128" TERMS TYPES " {" \
                 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15," \
                 "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31," \
                 "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47," \
                 "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63" \
                 "}, %64, %65, 1, 1, 1" ORIENTATIONS ";" \
                 : PIECE(left), PIECE(right) : "l"(a_descriptor), "l"(b_descriptor), "n"(A_ACROSS), "n"(B_ACROSS))

#define COPY_BLOCK(slot, from) \
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 8192, [%2];" \
                 :: "r"(first_stage + stage * STAGE_BYTES + (slot) * 8192), "l"(from), "r"(ADDRESS(arrivals + stage)) : "memory");
#define REQUEST_STEP \
    if (requested < step_count) { \
        const uint stage = requested++ % STAGES; \
        if (ITEM == 0) { \
            asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" \
                         :: "r"(ADDRESS(arrivals + stage)), "n"(STAGE_BYTES) : "memory"); \
            UNROLL for (uint i = 0; i < 4; i++) COPY_BLOCK(i, a + a_blocks[i]) \
            UNROLL for (uint i = 0; i < 2; i++) COPY_BLOCK(4 + i, b + b_blocks[i]) \
        } \
        NEXT_STEP; \
    }

// The driver compiles for plain sm_90, which lacks `wgmma`. The swizzle needs addresses that are multiples of 1,024.
#define START_PIPELINE \
    asm volatile(".target sm_90a"); \
    local uint4 stages[(STAGES * STAGE_BYTES + 1024) / 16]; \
    local ulong arrivals[STAGES]; \
    const uint first_stage = (ADDRESS(stages) + 1023) & ~1023u; \
    uint requested = 0, done = 0; \
    if (ITEM < STAGES) \
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async.shared::cta;" \
                     :: "r"(ADDRESS(arrivals + ITEM)) : "memory"); \
    BARRIER; \
    UNROLL for (uint step = 0; step < STAGES; step++) \
        REQUEST_STEP

#define MULTIPLY_STEPS(count) \
    CLEAR_SUMS \
    for (const uint end = done + (count); done < end; done++) { \
        uint has_arrived; \
        do asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }" \
                        : "=r"(has_arrived) : "r"(ADDRESS(arrivals + done % STAGES)), "r"(done / STAGES % 2) : "memory"); \
        while (!has_arrived); \
        const uint stage_start = first_stage + done % STAGES * STAGE_BYTES; \
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); \
        UNROLL for (uint quarter = 0; quarter < 4; quarter++) \
            UNROLL for (uint i = 0; i < 2; i++) \
                WGMMA(sums[2 * i], sums[2 * i + 1], DESCRIPTOR(stage_start + (ITEM / 128 * 2 + i) * 8192, quarter, A_ACROSS), \
                      DESCRIPTOR(stage_start + 4 * 8192, quarter, B_ACROSS)); \
        /* While this step runs, the one before it has ended, and its stage is free. */ \
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); \
        asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory"); \
        BARRIER; \
        if (done > 0) \
            REQUEST_STEP \
    } \
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory"); \
    /* The compiler must not read a sum before that wait. */ \
    UNROLL for (uint i = 0; i < 4; i++) \
        asm volatile("" : PIECE(sums[i]) :: "memory");
