// Brute-force search: scores the rows of a dense matrix against queries. It also notes the greatest
// score in each block of GROUP rows, so that select.cl can skip the other blocks.
//
// If `has_candidates`, only those rows are scored. Each query gets blocks * GROUP scores, which are NaN past `count`.
#define ROWS GROUP
#define COLUMNS 64
#define DEPTH 8
#include "metric.cl"
#include "tile.cl"

#define row_at(i) \
    (matrix + (size_t)(has_candidates ? candidates[min((uint)(i), count - 1)] : min((uint)(i), count - 1)) * pitch_of(width))

// The work-items that share a row, and the rows whose partial sums fit in local memory.
#define LANES (64 / sizeof(Real))
#define HALF (GROUP / 2)

// For a few queries, which lie one after another. One group for each block and query.
kernel IN_GROUPS void score_rows(global Real *scores, global Real *block_maxima, global const Stored *matrix,
                                 global const uint *candidates, global const Real *queries,
                                 uint has_candidates, uint count, uint width, uint query_count)
{
    local Real sums[LANES][HALF + 1], squares[LANES][HALF + 1], found[GROUP + 16];
    const uint block = get_group_id(0) / query_count, query = get_group_id(0) % query_count;
    const uint blocks = get_num_groups(0) / query_count, lane = ITEM % LANES;
    global const Pack *wanted = (global const Pack *)(queries + (size_t)query * width);
    Real sum = 0, square = 0;
    for (uint first = 0; first < GROUP; first += HALF) {
        for (uint i = ITEM / LANES; i < HALF; i += GROUP / LANES) {
            global const Stored *row = row_at(block * GROUP + first + i);
            Pack part = 0, square_part = 0;
            UNROLL_BY_3 for (uint at = lane; at < width / PACK; at += LANES) {
                const Pack a = stored_pack(row, at), b = wanted[at];
                part = add_term(part, a, b);
                square_part += a * a;
            }
            sums[lane][i] = pack_sum(part);
            squares[lane][i] = pack_sum(square_part);
        }
        BARRIER;
        if (ITEM / HALF == first / HALF)
            for (uint i = 0; i < LANES; i++)
                sum += sums[i][ITEM % HALF], square += squares[i][ITEM % HALF];
        BARRIER;
    }
    Real score = block * GROUP + ITEM < count ? finished(sum, square) : NAN;
    if (block * GROUP + ITEM < count && needs_rescaling(sum, square))
        score = rescaled(score, row_at(block * GROUP + ITEM), queries + (size_t)query * width, 1, width);
    scores[((size_t)query * blocks + block) * GROUP + ITEM] = found[ITEM] = score;
    BARRIER;
    if (ITEM < 16) {
        Real best = score;
        for (uint i = ITEM + 16; i < GROUP; i += 16)
            best = fmax(best, found[i]);
        found[GROUP + ITEM] = best;
    }
    BARRIER;
    if (ITEM == 0) {
        Real best = NAN;
        for (uint i = 0; i < 16; i++)
            best = fmax(best, found[GROUP + i]);
        block_maxima[(size_t)query * blocks + block] = best;
    }
}

// For many queries, which are the columns of a matrix; their count is a multiple of COLUMNS.
// One group for each block and each COLUMNS queries.
kernel IN_GROUPS void score_tiles(global Real *scores, global Real *block_maxima,
                                  global const Stored *matrix, global const uint *candidates,
                                  global const Real *queries, uint has_candidates, uint count,
                                  uint width, uint query_count)
{
    local Real4 a_slab[A_QUADS], b_slab[B_QUADS];
    const uint across = query_count / COLUMNS, blocks = get_num_groups(0) / across;
    const uint block = get_group_id(0) / across, first_query = get_group_id(0) % across * COLUMNS;
    global const Stored *a_rows[A_LOADS];
    UNROLL for (uint load = 0; load < A_LOADS; load++)
        a_rows[load] = row_at(block * GROUP + loaded_row(load));

    Real sums[8][8], squares[8];
    multiply_tile(sums, squares, a_rows, queries, width, query_count, first_query, a_slab, b_slab);

    local Real *item_maxima = (local Real *)a_slab;
    Real scales[8];
    // A bit for each of this item's rows that has a score to rescale.
    uint unsafe_rows = 0;
    UNROLL for (uint i = 0; i < 8; i++) {
        const bool is_row = block * GROUP + row_in_tile(i) < count;
#ifdef EUCLIDEAN
        scales[i] = is_row ? 1 : NAN;
        UNROLL for (uint j = 0; j < 8; j++) {
            unsafe_rows |= (uint)(is_row && needs_rescaling(sums[i][j], 0)) << i;
            sums[i][j] = finished(sums[i][j], 0);
        }
#else
        scales[i] = is_row ? finished(1, squares[i]) : NAN;
        unsafe_rows |= (uint)(is_row && needs_rescaling(0, squares[i])) << i;
#endif
    }
    UNROLL for (uint j = 0; j < 8; j++) {
        global Real *to = scores + ((size_t)(first_query + column_in_tile(j)) * blocks + block) * GROUP;
        Real best = NAN;
        UNROLL for (uint i = 0; i < 8; i += 4) {
            const Real4 four = (Real4)(sums[i][j] * scales[i], sums[i + 1][j] * scales[i + 1],
                                       sums[i + 2][j] * scales[i + 2], sums[i + 3][j] * scales[i + 3]);
            *(global Real4 *)(to + row_in_tile(i)) = four;
            best = fmax(best, fmax(fmax(four.x, four.y), fmax(four.z, four.w)));
        }
        item_maxima[ITEM_ROW * COLUMNS + column_in_tile(j)] = best;
    }
#ifdef COSINE
    // Rows of zeros are common, and have their scores already.
    for (uint i = 0; unsafe_rows >> i; i++)
        if (unsafe_rows >> i & 1 && largest_term(row_at(block * GROUP + row_in_tile(i)), queries, 0, width) == 0)
            unsafe_rows ^= 1u << i;
#endif
    // This is rare, so it works on what was stored, and keeps out of the registers above.
    for (uint j = 0; unsafe_rows && j < 8; j++) {
        const uint query = first_query + column_in_tile(j);
        global Real *to = scores + ((size_t)query * blocks + block) * GROUP;
        Real best = NAN;
        for (uint i = 0; i < 8; i++) {
            global Real *score = to + row_in_tile(i);
            if (unsafe_rows >> i & 1 && needs_rescaling(-*score * *score, 0))
                *score = rescaled(*score, row_at(block * GROUP + row_in_tile(i)), queries + query, query_count, width);
            best = fmax(best, *score);
        }
        item_maxima[ITEM_ROW * COLUMNS + column_in_tile(j)] = best;
    }
    BARRIER;
    for (uint column = ITEM; column < COLUMNS; column += GROUP) {
        Real best = NAN;
        for (uint i = 0; i < ROWS / 8; i++)
            best = fmax(best, item_maxima[i * COLUMNS + column]);
        block_maxima[(size_t)(first_query + column) * blocks + block] = best;
    }
}
