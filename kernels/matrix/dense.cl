// GEMM: the product of two dense matrices, each of which may be given as its transpose.
//
// A group computes a tile of ROWS x 128, from *slabs* of DEPTH terms in local memory. Each work-item keeps
// OWN_ROWS x 8 results in registers, as runs of four rows by runs of four columns.
//
// The includer may define A_TRANSPOSED and B_TRANSPOSED; and A_WIDE, B_WIDE and WIDE, if the rows of that
// input, or of the result, are multiples of four elements.
#include "real.cl"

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

#ifdef WIDE
#define RESULT_WIDE 1
#else
#define RESULT_WIDE 0
#endif

// TALL takes nearly 255 registers. With two slabs in turn, one barrier is enough.
#ifdef TALL
#define OWN_ROWS 16
#define SLABS 2
#else
#define OWN_ROWS 8
#define SLABS 1
#endif
#define DEPTH (64 / (uint)sizeof(Real))
#define ROWS (GROUP / 16 * OWN_ROWS)
#define COLUMNS 128
#define ITEM_ROW (ITEM / 16)
#define ITEM_COLUMN (ITEM % 16)

// A *line* is a row of a, or a column of b. A slab has a row of `side` lines for each term. Its padding
// keeps the stores of a transposition on different banks.
#define PITCH(side) ((side) / 4 + 1)
// The line at a position in that row. If a quad of lines cannot be moved at once, then they lie apart,
// so that neighbouring items move neighbouring elements.
#define LINE_AT(position, side, is_apart) ((is_apart) ? (position) / 4 + (position) % 4 * ((side) / 4) : (position))
#define A_APART (A_TRANSPOSED && !A_WIDE)
#define B_APART (!RESULT_WIDE)
// The quads of a slab that each item moves.
#define LOADS(side) (DEPTH * (side) / 4 / GROUP)
// With `is_along`, the terms of a line lie next to each other, and so a quad is of four terms.
#define QUADS_ACROSS(side, is_along) (((is_along) ? DEPTH : (side)) / 4)
#define QUAD_ROW(load, side, is_along) ((load) * (GROUP / QUADS_ACROSS(side, is_along)) + ITEM / QUADS_ACROSS(side, is_along))
#define QUAD_COLUMN(side, is_along) (ITEM % QUADS_ACROSS(side, is_along) * 4)
#define INLINE inline __attribute__((always_inline))

// Where an item's quad of the first slab is. Lines past the last are some others, whose results are not stored.
INLINE global const Real *
first_quad(global const Real *numbers, uint load, uint side, bool is_along, bool is_apart,
           uint first_line, uint lines, uint first, uint inner)
{
    const uint row = QUAD_ROW(load, side, is_along), column = QUAD_COLUMN(side, is_along);
    const uint line = first_line + LINE_AT(is_along ? row : column, side, is_apart);
    if (is_along)
        return numbers + (size_t)min(line, lines - 1) * inner + first + column;
    return numbers + (size_t)(first + row) * lines + (line < lines ? line : 0);
}

// Only so many terms, and lines, are left from the slab's corner on. The others are 0.
INLINE Real4 fetch(global const Real *quad, uint load, uint side, bool is_along, bool is_wide, int terms, int lines)
{
    const int row = QUAD_ROW(load, side, is_along), column = QUAD_COLUMN(side, is_along);
    if (is_wide)
        return (is_along ? column : row) < terms ? *(global const Real4 *)quad : (Real4)0;
    const int gap = is_along ? 1 : side / 4, len = is_along ? terms - column : row < terms ? lines - column / 4 : 0;
    return (Real4)(len > 0 ? quad[0] : 0, len > gap ? quad[gap] : 0,
                   len > 2 * gap ? quad[2 * gap] : 0, len > 3 * gap ? quad[3 * gap] : 0);
}

INLINE void stash(local Real4 *slab, Real4 quad, uint load, uint side, bool is_along)
{
    const uint row = QUAD_ROW(load, side, is_along), column = QUAD_COLUMN(side, is_along);
    if (is_along) {
        local Real *to = (local Real *)(slab + column * PITCH(side)) + row;
        to[0] = quad.x, to[4 * PITCH(side)] = quad.y, to[8 * PITCH(side)] = quad.z, to[12 * PITCH(side)] = quad.w;
    } else {
        slab[row * PITCH(side) + column / 4] = quad;
    }
}

// One group for each tile, and each part of `part_len` terms. `out` gets a height x width matrix for each part.
kernel IN_GROUPS void multiply(global Real *out, global const Real *restrict a, global const Real *restrict b,
                               uint height, uint inner, uint width, uint part_len)
{
    local Real4 a_slabs[SLABS][DEPTH * PITCH(ROWS)], b_slabs[SLABS][DEPTH * PITCH(COLUMNS)];
    const uint across = (width + COLUMNS - 1) / COLUMNS, down = (height + ROWS - 1) / ROWS;
    const uint tile = get_group_id(0) % (across * down), part = get_group_id(0) / (across * down);
    // Groups that run together share the longer side.
    const uint first_row = (across <= down ? tile / across : tile % down) * ROWS;
    const uint first_column = (across <= down ? tile % across : tile / down) * COLUMNS;
    const uint first = part * part_len;

    global const Real *a_quads[LOADS(ROWS)], *b_quads[LOADS(COLUMNS)];
    UNROLL for (uint load = 0; load < LOADS(ROWS); load++)
        a_quads[load] = first_quad(a, load, ROWS, !A_TRANSPOSED, A_APART, first_row, height, first, inner);
    UNROLL for (uint load = 0; load < LOADS(COLUMNS); load++)
        b_quads[load] = first_quad(b, load, COLUMNS, B_TRANSPOSED, B_APART, first_column, width, first, inner);
    Real sums[OWN_ROWS][8];
    UNROLL for (uint i = 0; i < OWN_ROWS * 8; i++)
        sums[i / 8][i % 8] = 0;

    Real4 a_next[LOADS(ROWS)], b_next[LOADS(COLUMNS)];
#define FETCH_SLABS(terms) \
    UNROLL for (uint load = 0; load < LOADS(ROWS); load++) { \
        a_next[load] = fetch(a_quads[load], load, ROWS, !A_TRANSPOSED, A_WIDE, terms, height - first_row); \
        a_quads[load] += A_TRANSPOSED ? (size_t)DEPTH * height : DEPTH; \
    } \
    UNROLL for (uint load = 0; load < LOADS(COLUMNS); load++) { \
        b_next[load] = fetch(b_quads[load], load, COLUMNS, B_TRANSPOSED, B_WIDE, terms, width - first_column); \
        b_quads[load] += B_TRANSPOSED ? DEPTH : (size_t)DEPTH * width; \
    }
    int terms = min(part_len, inner - first);
    FETCH_SLABS(terms)
    for (uint slab = 0; terms > 0; slab = (slab + 1) % SLABS) {
        local Real4 *a_slab = a_slabs[slab], *b_slab = b_slabs[slab];
        UNROLL for (uint load = 0; load < LOADS(ROWS); load++)
            stash(a_slab, a_next[load], load, ROWS, !A_TRANSPOSED);
        UNROLL for (uint load = 0; load < LOADS(COLUMNS); load++)
            stash(b_slab, b_next[load], load, COLUMNS, B_TRANSPOSED);
        // The next slabs arrive while these are multiplied.
        terms -= DEPTH;
        FETCH_SLABS(terms)
        BARRIER;
        UNROLL for (uint term = 0; term < DEPTH; term++) {
            Real4 left[OWN_ROWS / 4], right[2];
            UNROLL for (uint run = 0; run < OWN_ROWS / 4; run++)
                left[run] = a_slab[term * PITCH(ROWS) + run * (GROUP / 16) + ITEM_ROW];
            UNROLL for (uint run = 0; run < 2; run++)
                right[run] = b_slab[term * PITCH(COLUMNS) + run * 16 + ITEM_COLUMN];
            UNROLL for (uint i = 0; i < OWN_ROWS; i++)
                UNROLL for (uint j = 0; j < 8; j++)
                    sums[i][j] += ((Real *)left)[i] * ((Real *)right)[j];
        }
        if (SLABS == 1)
            BARRIER;
    }

    out += (size_t)part * height * width;
    UNROLL for (uint i = 0; i < OWN_ROWS; i++) {
        const uint row = first_row + LINE_AT((i / 4 * (GROUP / 16) + ITEM_ROW) * 4 + i % 4, ROWS, A_APART);
        UNROLL for (uint j = 0; j < 8; j += PACK) {
            const uint column = first_column + LINE_AT((j / 4 * 16 + ITEM_COLUMN) * 4 + j % 4, COLUMNS, B_APART);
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
