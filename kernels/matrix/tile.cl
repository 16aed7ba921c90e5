// One group's tile of a register-blocked GEMM. Each work-item keeps 8 x 8 results in registers: two
// runs of four rows, half a tile apart, by two such runs of columns.
//
// The includer defines ROWS and COLUMNS, whose product is 64 * GROUP; DEPTH, the terms that
// are fetched at a time; and `add_term(sum, a, b)`.
#include "stored.cl"

// A row of padding keeps the stores of a transposed slab on different banks.
#define A_PITCH (ROWS / 4 + 1)
#define A_QUADS (DEPTH * A_PITCH)
#define B_QUADS (DEPTH * COLUMNS / 4)
#define A_LOADS (DEPTH * ROWS / 4 / GROUP)
#define B_LOADS ((B_QUADS + GROUP - 1) / GROUP)

#define ITEM_ROW (ITEM / (COLUMNS / 8))
#define ITEM_COLUMN (ITEM % (COLUMNS / 8))
#define row_in_tile(i) ((i) / 4 * (ROWS / 2) + ITEM_ROW * 4 + (i) % 4)
#define column_in_tile(j) ((j) / 4 * (COLUMNS / 2) + ITEM_COLUMN * 4 + (j) % 4)
// The row of the tile that this item's load fetches.
#define loaded_row(load) (((load) * GROUP + ITEM) / (DEPTH / 4))

// Four elements of a row, with zeros past its end.
inline Real4 quad(global const Real *row, uint at, uint length)
{
#ifdef WIDE
    return at < length ? *(global const Real4 *)(row + at) : (Real4)0;
#else
    return (Real4)(at < length ? row[at] : 0, at + 1 < length ? row[at + 1] : 0,
                   at + 2 < length ? row[at + 2] : 0, at + 3 < length ? row[at + 3] : 0);
#endif
}

// The same for a stored row.
inline Real4 stored_quad(global const Stored *row, uint at, uint length)
{
#ifdef WIDE
    return at < length ? stored_four(row, at / 4) : (Real4)0;
#else
    return (Real4)(at < length ? stored_one(row, at) : 0, at + 1 < length ? stored_one(row, at + 1) : 0,
                   at + 2 < length ? stored_one(row, at + 2) : 0, at + 3 < length ? stored_one(row, at + 3) : 0);
#endif
}

// a_rows has the rows that this item loads. b has `inner` rows of `width`. Each of `squares`
// becomes the sum of the squares in one row of a.
inline __attribute__((always_inline)) void
multiply_tile(Real sums[8][8], Real squares[8], global const Stored *a_rows[A_LOADS],
              global const Real *b, uint inner, uint width, uint first_column, local Real4 *a_slab,
              local Real4 *b_slab)
{
    const uint a_depth = ITEM % (DEPTH / 4) * 4;
    Real4 a_next[A_LOADS], b_next[B_LOADS];
    UNROLL for (uint i = 0; i < 8; i++) {
        squares[i] = 0;
        UNROLL for (uint j = 0; j < 8; j++)
            sums[i][j] = 0;
    }
#define FETCH(depth) \
    UNROLL for (uint load = 0; load < A_LOADS; load++) \
        a_next[load] = stored_quad(a_rows[load], (depth) + a_depth, inner); \
    UNROLL for (uint load = 0; load < B_LOADS; load++) { \
        const uint at = load * GROUP + ITEM, k = (depth) + at / (COLUMNS / 4); \
        b_next[load] = quad(b + (size_t)k * width, first_column + at % (COLUMNS / 4) * 4, \
                            k < inner ? width : 0); \
    }
    FETCH(0)
    for (uint depth = 0; depth < inner; depth += DEPTH) {
        UNROLL for (uint load = 0; load < A_LOADS; load++) {
            local Real *to = (local Real *)(a_slab + a_depth * A_PITCH) + loaded_row(load);
            to[0] = a_next[load].x;
            to[4 * A_PITCH] = a_next[load].y;
            to[8 * A_PITCH] = a_next[load].z;
            to[12 * A_PITCH] = a_next[load].w;
        }
        UNROLL for (uint load = 0; load < B_LOADS; load++)
            if (load * GROUP + ITEM < B_QUADS)
                b_slab[load * GROUP + ITEM] = b_next[load];
        BARRIER;
        // The next slabs arrive while these are multiplied.
        FETCH(depth + DEPTH)
        UNROLL for (uint k = 0; k < DEPTH; k++) {
            const Real4 a0 = a_slab[k * A_PITCH + ITEM_ROW];
            const Real4 a1 = a_slab[k * A_PITCH + ROWS / 8 + ITEM_ROW];
            const Real4 b0 = b_slab[k * COLUMNS / 4 + ITEM_COLUMN];
            const Real4 b1 = b_slab[k * COLUMNS / 4 + COLUMNS / 8 + ITEM_COLUMN];
            const Real left[8] = {a0.x, a0.y, a0.z, a0.w, a1.x, a1.y, a1.z, a1.w};
            const Real right[8] = {b0.x, b0.y, b0.z, b0.w, b1.x, b1.y, b1.z, b1.w};
            UNROLL for (uint i = 0; i < 8; i++) {
                squares[i] += left[i] * left[i];
                UNROLL for (uint j = 0; j < 8; j++)
                    sums[i][j] = add_term(sums[i][j], left[i], right[j]);
            }
        }
        BARRIER;
    }
}
