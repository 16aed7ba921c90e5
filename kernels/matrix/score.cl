// Scores the rows of a dense matrix against queries, and notes the best score in each block of
// GROUP rows, so that select.cl need not read the other blocks.
//
// A score is the dot product; with COSINE, that divided by the row's length, or 0 for a row of
// zeros; with EUCLIDEAN, minus the squared distance. If `is_listed`, the rows are those in `listed`.
// Each query gets blocks * GROUP scores, NaN past `count`.
#define ROWS GROUP
#define COLUMNS 64
#define DEPTH 8
#ifdef EUCLIDEAN
#define add_term(sum, a, b) ((sum) - ((a) - (b)) * ((a) - (b)))
#else
#define add_term(sum, a, b) ((sum) + (a) * (b))
#endif
#include "tile.cl"

#ifdef COSINE
#define finished(sum, square) ((square) == 0 ? (sum) * 0 : (sum) / sqrt(square))
#else
#define finished(sum, square) (sum)
#endif
#define row_at(i) \
    (matrix + (size_t)(is_listed ? listed[min((uint)(i), count - 1)] : min((uint)(i), count - 1)) * width)

// The work-items that share a row, and the rows whose partial sums fit in local memory.
#define LANES (64 / sizeof(Real))
#define HALF (GROUP / 2)

// For a few queries, which lie one after another. One group for each block and query.
kernel IN_GROUPS void score_rows(global Real *scores, global Real *bests, global const Real *matrix,
                                 global const uint *listed, global const Real *queries,
                                 uint is_listed, uint count, uint width, uint query_count)
{
    local Real sums[LANES][HALF + 1], squares[LANES][HALF + 1], found[GROUP + 16];
    const uint block = get_group_id(0) / query_count, query = get_group_id(0) % query_count;
    const uint blocks = get_num_groups(0) / query_count, lane = ITEM % LANES;
    global const Pack *wanted = (global const Pack *)(queries + (size_t)query * width);
    Real sum = 0, square = 0;
    for (uint first = 0; first < GROUP; first += HALF) {
        for (uint i = ITEM / LANES; i < HALF; i += GROUP / LANES) {
            global const Pack *row = (global const Pack *)row_at(block * GROUP + first + i);
            Pack part = 0, square_part = 0;
            UNROLL_BY_3 for (uint at = lane; at < width / PACK; at += LANES) {
                const Pack a = row[at], b = wanted[at];
                part = add_term(part, a, b);
                square_part += a * a;
            }
            sums[lane][i] = pack_sum(part);
            squares[lane][i] = pack_sum(square_part);
        }
        MEET;
        if (ITEM / HALF == first / HALF)
            for (uint i = 0; i < LANES; i++)
                sum += sums[i][ITEM % HALF], square += squares[i][ITEM % HALF];
        MEET;
    }
    const Real score = block * GROUP + ITEM < count ? finished(sum, square) : NAN;
    scores[((size_t)query * blocks + block) * GROUP + ITEM] = found[ITEM] = score;
    MEET;
    if (ITEM < 16) {
        Real best = score;
        for (uint i = ITEM + 16; i < GROUP; i += 16)
            best = fmax(best, found[i]);
        found[GROUP + ITEM] = best;
    }
    MEET;
    if (ITEM == 0) {
        Real best = NAN;
        for (uint i = 0; i < 16; i++)
            best = fmax(best, found[GROUP + i]);
        bests[(size_t)query * blocks + block] = best;
    }
}

// For many queries, which are the columns of a matrix; their count is a multiple of COLUMNS.
// One group for each block and each COLUMNS queries.
kernel IN_GROUPS void score_tiles(global Real *scores, global Real *bests,
                                  global const Real *matrix, global const uint *listed,
                                  global const Real *queries, uint is_listed, uint count,
                                  uint width, uint query_count)
{
    local Real4 a_slab[A_QUADS], b_slab[B_QUADS];
    const uint across = query_count / COLUMNS, blocks = get_num_groups(0) / across;
    const uint block = get_group_id(0) / across, first_query = get_group_id(0) % across * COLUMNS;
    global const Real *a_rows[A_LOADS];
    UNROLL for (uint load = 0; load < A_LOADS; load++)
        a_rows[load] = row_at(block * GROUP + loaded_row(load));

    Real sums[8][8], squares[8];
    multiply_tile(sums, squares, a_rows, queries, width, query_count, first_query, a_slab, b_slab);

    local Real *item_bests = (local Real *)a_slab;
    Real scales[8];
    UNROLL for (uint i = 0; i < 8; i++)
        scales[i] = block * GROUP + row_in_tile(i) < count ? finished(1, squares[i]) : NAN;
    UNROLL for (uint j = 0; j < 8; j++) {
        global Real *to = scores + ((size_t)(first_query + column_in_tile(j)) * blocks + block) * GROUP;
        Real best = NAN;
        UNROLL for (uint i = 0; i < 8; i += 4) {
            const Real4 four = (Real4)(sums[i][j] * scales[i], sums[i + 1][j] * scales[i + 1],
                                       sums[i + 2][j] * scales[i + 2], sums[i + 3][j] * scales[i + 3]);
            *(global Real4 *)(to + row_in_tile(i)) = four;
            best = fmax(best, fmax(fmax(four.x, four.y), fmax(four.z, four.w)));
        }
        item_bests[ITEM_ROW * COLUMNS + column_in_tile(j)] = best;
    }
    MEET;
    for (uint column = ITEM; column < COLUMNS; column += GROUP) {
        Real best = NAN;
        for (uint i = 0; i < ROWS / 8; i++)
            best = fmax(best, item_bests[i * COLUMNS + column]);
        bests[(size_t)(first_query + column) * blocks + block] = best;
    }
}
