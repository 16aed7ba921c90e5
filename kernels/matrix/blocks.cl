// How a matrix is laid out for the matrix units, once it is rounded as in narrow.cl. GROUP must be 256.
//
// A *block* is 64 rows of 128 bytes, with zeros past the matrix's edges. The blocks go by rows. Within one, the 16-byte
// chunk c of row r lies in place c ^ (r % 8). That is the swizzle of `wgmma`, which keeps its reads on different banks.
#ifndef BLOCKS_CL
#define BLOCKS_CL
#include "narrow.cl"

#ifdef TF32
#define WORD_NUMBERS 1
#else
#define WORD_NUMBERS 2
#endif
#define BLOCK_COLUMNS (32 * WORD_NUMBERS)
#define BLOCK_CHUNKS 512
#define LANE (ITEM % 32)
#define word_in_block(row, word) ((row) * 32 + ((word) ^ (row) % 8 * 4))

inline uint word_of(float first, float second)
{
#if defined(TF32)
    return narrow_bits(first);
#else
    uint word;
#ifdef BF16
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
#else
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
#endif
    return word;
#endif
}

#endif
