// Exact top-k of many queries, in which matrix units rule out nearly all rows. Its portable twin is score.cl followed
// by select.cl.
//
// Rows and queries are scaled to length 1 and rounded to f16. Their product is a cosine with a known error, which
// bounds the score from above. Rows come in rounds, in a scattered order. A row *survives* if its bound reaches the
// query's *bar*, which is the kth best score so far. Only survivors are scored in f32.
#include "metric.cl"
#include "order.cl"
// Here BF16 only says how the rows are stored. Their products are in f16 all the same.
#undef BF16
#include "mma.cl"

// The relative error of any sum over a row, in f32 or in the units, which round towards 0.
#define SUM_ERROR ((width + 16) * 0x1p-22f)
// Rounding both sides to 11 bits adds the rest, by the Cauchy-Schwarz inequality.
#define COSINE_ERROR (0x1.01p-10f + 2 * SUM_ERROR)
// The count of a query that needs the plain search.
#define GIVEN_UP (1u << 30)

// The row at `position` is the one numbered position * stride % count, among the candidates if there are any.
#define ROWS global const Stored *matrix, global const uint *candidates, uint has_candidates, uint count, uint stride, uint width
#define index_at(position) (uint)((ulong)(position) * stride % count)
#define row_of(index) (matrix + (size_t)(has_candidates ? candidates[index] : (index)) * pitch_of(width))

// Four numbers of a row, with zeros past its end. A query is floats, however the rows are stored.
inline float4 quad_of(global const Stored *row, bool is_query, uint at, uint width)
{
    global const float *floats = (global const float *)row;
#ifdef WIDE
    return at >= width ? (float4)0 : is_query ? *(global const float4 *)(floats + at) : stored_four(row, at / 4);
#else
#define NUMBER(i) (at + i >= width ? 0 : is_query ? floats[at + i] : stored_one(row, at + i))
    return (float4)(NUMBER(0), NUMBER(1), NUMBER(2), NUMBER(3));
#endif
}

inline float sum_among(float term, uint lanes)
{
    UNROLL for (uint gap = 1; gap < lanes; gap *= 2) {
        float other;
        asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other) : "f"(term), "r"(gap));
        term += other;
    }
    return term;
}

// Lays out `count` rows or queries in blocks, and notes their lengths. Sixteen items take a line, which they read twice
// while it is in the cache. A length is NaN if its squares are far from safe.
kernel IN_GROUPS void pack(global uint *blocks, global float *lengths, ROWS, uint steps, uint is_query,
                           volatile global uint *has_unsafe_row)
{
    const uint line = get_global_id(0) / 16, first = ITEM % 16 * 4, own_width = line < count ? width : 0;
    global const Stored *row = is_query ? matrix + (size_t)line * width : row_of(index_at(line));
    float square = 0;
    _Pragma("unroll 6") for (uint step = 0; step < steps; step++) {
        const float4 quad = quad_of(row, is_query, step * 64 + first, own_width);
        // Only a row of zeros has the sum 0.
        square += dot(quad, quad) + (any(quad != 0) ? FLT_MIN : 0);
    }
    square = sum_among(square, 16);
    const bool is_usual = square >= 1e-24f && square <= 1e24f;
    if (first == 0)
        lengths[line] = is_usual || square == 0 ? sqrt(square) : NAN;
    if (first == 0 && !is_usual && square != 0 && !is_query)
        atomic_or(has_unsafe_row, 1);

    const float scale = is_usual ? 1 / sqrt(square) : 0;
    blocks += (size_t)line / 64 * steps * BLOCK_CHUNKS * 4 + word_in_block(line % 64, first / 2);
    _Pragma("unroll 6") for (uint step = 0; step < steps; step++) {
        const float4 quad = quad_of(row, is_query, step * 64 + first, own_width) * scale;
        *(global uint2 *)(blocks + step * BLOCK_CHUNKS * 4) = (uint2)(word_of(quad.x, quad.y), word_of(quad.z, quad.w));
    }
}

// A bound is the same function of the score as the bar below. `factor` is a query's weight of squared lengths.
#if defined(COSINE)
#define bound_of(cosine, length, factor) (cosine)
#elif defined(EUCLIDEAN)
#define bound_of(cosine, length, factor) ((length) * ((cosine) + COSINE_ERROR - (length) * (factor)))
#else
#define bound_of(cosine, length, factor) ((length) * ((cosine) + COSINE_ERROR))
#endif

inline float bar_of(float score, float query_length, uint width)
{
#if defined(COSINE)
    return score / query_length - COSINE_ERROR;
#elif defined(EUCLIDEAN)
    return (query_length * query_length * (1 - SUM_ERROR) - score * score * (1 + SUM_ERROR)) / (2 * query_length);
#else
    return score / query_length;
#endif
}

// Appends the positions of the survivors among some tiles of 128 rows, to a list of MAX_SORTED for each query. One
// group for each 256 queries, and each `run` of tiles. `a` has the queries, and `b` the rows.
kernel IN_GROUPS void sift(global uint *survivors, volatile global uint *counts, global const uint4 *a,
                           global const uint4 *b, global const float *restrict query_lengths,
                           global const float *restrict lengths, global const float *bars, uint count, uint width,
                           uint steps, uint query_tiles, uint first_tile, uint end_tile, uint run)
{
    const uint query_tile = get_group_id(0) % query_tiles, gap = steps * BLOCK_CHUNKS;
    first_tile += get_group_id(0) / query_tiles * run;
    end_tile = min(end_tile, first_tile + run);
    a += (size_t)4 * query_tile * gap;
    b += (size_t)2 * first_tile * gap;
    const uint a_blocks[4] = {0, gap, 2 * gap, 3 * gap}, b_blocks[2] = {0, gap};
    const uint step_count = (end_tile - first_tile) * steps;
    // The copies run on from one tile to the next.
    uint steps_left = steps;
#define NEXT_STEP \
    a += BLOCK_CHUNKS, b += BLOCK_CHUNKS; \
    if (--steps_left == 0) steps_left = steps, a -= gap, b += gap

#define QUERY(i) (query_tile * 256 + PIECE_ROW((i) / 2) + (i) % 2 * 8 + LANE / 4)
    float own_bars[8];
    UNROLL for (uint i = 0; i < 8; i++)
        own_bars[i] = bars[QUERY(i)];
    START_PIPELINE
    for (uint tile = first_tile; tile < end_tile; tile++) {
        MULTIPLY_STEPS(steps)
        UNROLL for (uint i = 0; i < 8; i++) {
#define POSITION(j) (tile * 128 + PIECE_COLUMN(i / 2) + LANE % 4 * 2 + (j) / 2 * 8 + (j) % 2)
#define BOUND(j) bound_of(sums[i / 2][j / 2][i % 2 * 2 + j % 2], lengths[POSITION(j)], (0.5f - SUM_ERROR / 2) / query_lengths[QUERY(i)])
            float best = -INFINITY;
            UNROLL for (uint j = 0; j < 16; j++)
                best = fmax(best, BOUND(j));
            if (!(best >= own_bars[i]))
                continue;
            uint mask = 0;
            UNROLL for (uint j = 0; j < 16; j++)
                mask |= (uint)(BOUND(j) >= own_bars[i] && POSITION(j) < count) << j;
            for (uint slot = atomic_add(counts + QUERY(i), popcount(mask)); mask && slot < MAX_SORTED; slot++) {
                const uint j = 31 - clz(mask);
                mask ^= 1u << j;
                survivors[(size_t)QUERY(i) * MAX_SORTED + slot] = POSITION(j);
            }
        }
    }
}

// Scores a query's survivors, keeps the k best so far, and sets its bar. One group for each query, and for those that
// pad them. `found` has pairs of a score's bits and an index, and `counts` includes those. Before the first round,
// `is_first` clears both. A bar is NaN, which nothing reaches, once its query is given up.
kernel IN_GROUPS void keep_best(global uint2 *found, global float *bars, global uint *counts, global const uint *survivors,
                                ROWS, global const float *queries, global const float *query_lengths, uint k, uint kept,
                                uint is_first)
{
    local float keys[MAX_SORTED];
    local uint indices[MAX_SORTED];
    const size_t query = get_group_id(0);
    const uint len = is_first ? 0 : counts[query];
    found += query * k;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (len > MAX_SORTED || !(query_lengths[query] > 0)) {
        if (ITEM == 0)
            bars[query] = NAN, counts[query] = GIVEN_UP, found[0].y = UINT_MAX;
        return;
    }

    const uint size = len > 1 ? 1u << (32 - clz(len - 1)) : 1;
    for (uint slot = ITEM; slot < size; slot += GROUP) {
        keys[slot] = slot < kept ? as_float(found[slot].x) : NAN;
        indices[slot] = slot < kept ? found[slot].y : slot < len ? index_at(survivors[query * MAX_SORTED + slot]) : UINT_MAX;
    }
    BARRIER;
    // Eight items share a row.
    global const float *wanted = queries + query * width;
    for (uint first = kept; first < len; first += GROUP / 8) {
        const uint slot = min(first + ITEM / 8, len - 1);
        global const Stored *row = row_of(indices[slot]);
        Pack part = 0, square_part = 0;
        _Pragma("unroll 4") for (uint at = ITEM % 8; at < width / PACK; at += 8) {
            const Pack a = stored_pack(row, at), b = ((global const Pack *)wanted)[at];
            part = add_term(part, a, b);
            square_part += a * a;
        }
        const float sum = sum_among(pack_sum(part), 8), square = sum_among(pack_sum(square_part), 8);
        if (ITEM % 8 == 0 && first + ITEM / 8 < len)
            keys[slot] = needs_rescaling(sum, square) ? rescaled(finished(sum, square), row, wanted, 1, width) : finished(sum, square);
    }
    BARRIER;
    sort_pairs(keys, indices, size);
    for (uint slot = ITEM; slot < min(k, len); slot += GROUP)
        found[slot] = (uint2)(as_uint(keys[slot]), indices[slot]);
    if (ITEM == 0) {
        counts[query] = min(k, len);
        bars[query] = len < k ? -INFINITY : bar_of(keys[k - 1], query_lengths[query], width);
    }
}
