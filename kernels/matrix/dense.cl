// GEMM: the product of two dense matrices, each of which may be given as its transpose.
//
// The includer may define A_TRANSPOSED and B_TRANSPOSED; and A_WIDE, B_WIDE and WIDE, if the rows of that
// input, or of the result, are multiples of four elements.
#define ROWS (GROUP / 2)
#define COLUMNS 128
#define DEPTH (64 / sizeof(Real))
#define B_PITCH (COLUMNS / 4 + 1)
#define add_term(sum, a, b) ((sum) + (a) * (b))
#include "tile.cl"

#ifndef A_TRANSPOSED
#define A_TRANSPOSED 0
#endif
#ifndef B_TRANSPOSED
#define B_TRANSPOSED 0
#endif
#ifndef A_WIDE
#define A_WIDE 0
#endif
#ifndef B_WIDE
#define B_WIDE 0
#endif

// The quads that each item moves of a slab with `side` rows or columns.
#define LOADS(side) ((DEPTH * (side) / 4 + GROUP - 1) / GROUP)

// One input, whose *lines* are the rows of a or the columns of b.
typedef struct {
    global const Real *numbers;
    uint lines, first_line, side;
    // Whether the terms of a line lie next to each other.
    bool is_along, is_aligned;
} Operand;

// Quad number `at` of the slab that begins with the term `first`. Terms from `end` on are 0.
inline Real4 fetch(Operand from, uint at, uint first, uint end, uint inner)
{
    if (from.is_along) {
        const uint line = min(from.first_line + at / (uint)(DEPTH / 4), from.lines - 1);
        return quad(from.numbers + (size_t)line * inner, first + at % (DEPTH / 4) * 4, end, from.is_aligned);
    }
    const uint term = first + at / (from.side / 4);
    return quad(from.numbers + (size_t)term * from.lines, from.first_line + at % (from.side / 4) * 4,
                term < end ? from.lines : 0, from.is_aligned);
}

inline void stash(Operand from, uint at, Real4 numbers, local Real4 *slab)
{
    const uint pitch = from.side / 4 + 1;
    if (at >= DEPTH * from.side / 4)
        return;
    if (from.is_along) {
        local Real *to = (local Real *)(slab + at % (DEPTH / 4) * 4 * pitch) + at / (DEPTH / 4);
        to[0] = numbers.x, to[4 * pitch] = numbers.y, to[8 * pitch] = numbers.z, to[12 * pitch] = numbers.w;
    } else {
        slab[at / (from.side / 4) * pitch + at % (from.side / 4)] = numbers;
    }
}

// One group for each tile, and each part of `part_len` terms. `out` gets a height x width matrix for each part.
kernel IN_GROUPS void multiply(global Real *out, global const Real *a, global const Real *b,
                               uint height, uint inner, uint width, uint part_len)
{
#ifdef TWO_SLABS
    local Real4 a_slabs[2 * A_QUADS], b_slabs[2 * B_QUADS];
#else
    local Real4 a_slab[A_QUADS], b_slab[B_QUADS];
#endif
    const uint across = (width + COLUMNS - 1) / COLUMNS, down = (height + ROWS - 1) / ROWS;
    const uint tile = get_group_id(0) % (across * down), part = get_group_id(0) / (across * down);
    // Groups that run together share the longer side.
    const uint first_row = (across < down ? tile / across : tile % down) * ROWS;
    const uint first_column = (across < down ? tile % across : tile / down) * COLUMNS;
    const Operand left = {a, height, first_row, ROWS, !A_TRANSPOSED, A_WIDE};
    const Operand right = {b, width, first_column, COLUMNS, B_TRANSPOSED, B_WIDE};
    const uint end = min(inner, (part + 1) * part_len);

    Real sums[8][8], unused[8];
    UNROLL for (uint i = 0; i < 8; i++) {
        unused[i] = 0;
        UNROLL for (uint j = 0; j < 8; j++)
            sums[i][j] = 0;
    }
    Real4 a_next[LOADS(ROWS)], b_next[LOADS(COLUMNS)];
#define FETCH_BOTH(first) \
    UNROLL for (uint load = 0; load < LOADS(ROWS); load++) \
        a_next[load] = fetch(left, load * GROUP + ITEM, first, end, inner); \
    UNROLL for (uint load = 0; load < LOADS(COLUMNS); load++) \
        b_next[load] = fetch(right, load * GROUP + ITEM, first, end, inner);
    FETCH_BOTH(part * part_len)
    for (uint first = part * part_len; first < end; first += DEPTH) {
#ifdef TWO_SLABS
        local Real4 *a_slab = a_slabs + first / DEPTH % 2 * A_QUADS, *b_slab = b_slabs + first / DEPTH % 2 * B_QUADS;
#endif
        UNROLL for (uint load = 0; load < LOADS(ROWS); load++)
            stash(left, load * GROUP + ITEM, a_next[load], a_slab);
        UNROLL for (uint load = 0; load < LOADS(COLUMNS); load++)
            stash(right, load * GROUP + ITEM, b_next[load], b_slab);
        BARRIER;
        // The next slabs arrive while these are multiplied.
        FETCH_BOTH(first + DEPTH)
        multiply_slabs(sums, unused, a_slab, b_slab);
#ifndef TWO_SLABS
        BARRIER;
#endif
    }

    out += (size_t)part * height * width;
    UNROLL for (uint i = 0; i < 8; i++) {
        const uint row = first_row + row_in_tile(i);
        UNROLL for (uint j = 0; j < 8; j += PACK) {
            const uint column = first_column + column_in_tile(j);
            if (row < height && column < width)
#ifdef WIDE
                *(global Real4 *)(out + (size_t)row * width + column) =
                    (Real4)(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
#else
                out[(size_t)row * width + column] = sums[i][j];
#endif
        }
    }
}
