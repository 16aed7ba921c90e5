// GEMM: the product of two dense, row-major matrices.
#define ROWS (GROUP / 2)
#define COLUMNS 128
#define DEPTH (64 / sizeof(Real))
#define add_term(sum, a, b) ((sum) + (a) * (b))
#include "tile.cl"

// out is height x width, a is height x inner, and b is inner x width. One group for each tile.
kernel IN_GROUPS void multiply(global Real *out, global const Real *a, global const Real *b,
                               uint height, uint inner, uint width)
{
    local Real4 a_slab[A_QUADS], b_slab[B_QUADS];
    const uint across = (width + COLUMNS - 1) / COLUMNS;
    const uint first_row = get_group_id(0) / across * ROWS;
    const uint first_column = get_group_id(0) % across * COLUMNS;
    global const Real *a_rows[A_LOADS];
    UNROLL for (uint load = 0; load < A_LOADS; load++)
        a_rows[load] = a + (size_t)min(first_row + (uint)loaded_row(load), height - 1) * inner;

    Real sums[8][8], squares[8];
    multiply_tile(sums, squares, a_rows, b, inner, width, first_column, a_slab, b_slab);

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
