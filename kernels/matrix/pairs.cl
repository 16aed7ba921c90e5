// Scores pairs of rows (SDDMM), and takes the gradient of that. Query i has the pairs from i * count on.
// The includer defines DOT, MANHATTAN, SQUARES or MODULI. With the last, a row has two *planes*, of real and
// of imaginary parts. A plane has so many `packs`.
#include "segments.cl"

#ifdef MODULI
#define PLANES 2
#else
#define PLANES 1
#endif
// The work-items for one score.
#define TEAM 8

inline Pack term(global const Pack *a, global const Pack *b, uint packs)
{
    const Pack difference = *a - *b;
#if defined(DOT)
    return *a * *b;
#elif defined(MANHATTAN)
    return fabs(difference);
#elif defined(SQUARES)
    return difference * difference;
#else
    const Pack imaginary = a[packs] - b[packs];
    return sqrt(difference * difference + imaginary * imaginary);
#endif
}

// Without candidates, a query's pairs are all rows. Neighbouring teams then share a row, and not a query.
kernel IN_GROUPS void score(global Real *out, global const Pack *queries, global const Pack *table,
                            global const uint *candidates, uint has_candidates, uint packs, uint count, ulong total)
{
    local Real sums[GROUP];
    const size_t own = min((ulong)get_global_id(0) / TEAM, total - 1), height = total / count;
    const size_t query = has_candidates ? own / count : own % height;
    const size_t row = has_candidates ? candidates[own] : own / height;
    queries += query * PLANES * packs, table += row * PLANES * packs;
    Pack sum = 0;
    UNROLL_BY_8 for (uint pack = ITEM % TEAM; pack < packs; pack += TEAM)
        sum += term(queries + pack, table + pack, packs);
    sums[ITEM] = pack_sum(sum);
    BARRIER;
    if (ITEM % TEAM != 0 || get_global_id(0) / TEAM >= total)
        return;
    Real score = 0;
    UNROLL for (uint member = 0; member < TEAM; member++)
        score += sums[ITEM + member];
    out[has_candidates ? own : query * count + row] = score;
}

// Adds `weight` times the gradient of a score with respect to `own`. Each score is symmetric.
inline __attribute__((always_inline)) void
add_gradient(Pack sums[PLANES], Real weight, const Pack own[PLANES], global const Pack *other, uint packs)
{
    const Pack difference = own[0] - *other;
#if defined(DOT)
    sums[0] += weight * *other;
#elif defined(MANHATTAN)
    sums[0] += difference > 0 ? (Pack)weight : difference < 0 ? (Pack)-weight : (Pack)0;
#elif defined(SQUARES)
    sums[0] += 2 * weight * difference;
#else
    const Pack imaginary = own[1] - other[packs], square = difference * difference + imaginary * imaginary;
    const Pack scale = square > 0 ? weight * rsqrt(square) : (Pack)0;
    sums[0] += scale * difference, sums[1] += scale * imaginary;
#endif
}

// Both gradients have one work-item for each pack of a plane of each row.
#define START_ROW(rows) \
    if (get_global_id(0) >= total) \
        return; \
    const uint row = get_global_id(0) / packs, pack = get_global_id(0) % packs; \
    const size_t at = (size_t)row * PLANES * packs + pack; \
    Pack own[PLANES], sums[PLANES]; \
    UNROLL for (uint plane = 0; plane < PLANES; plane++) \
        own[plane] = rows[at + plane * packs], sums[plane] = 0;
#define END_ROW \
    UNROLL for (uint plane = 0; plane < PLANES; plane++) \
        out[at + plane * packs] = sums[plane];

kernel void query_gradient(global Pack *out, global const Pack *queries, global const Pack *table,
                           global const uint *candidates, global const Real *weights, uint packs, uint count, ulong total)
{
    START_ROW(queries)
    UNROLL_BY_8 for (uint pair = row * count; pair < (row + 1) * count; pair++)
        add_gradient(sums, weights[pair], own, table + (size_t)candidates[pair] * PLANES * packs + pack, packs);
    END_ROW
}

// Lists the weights and the queries of the pairs in the order of their keys, and where the pairs of each
// of the table's rows start. One work-item for each pair, and for each row and one more.
kernel void list_pairs(global uint *starts, global Real *listed_weights, global uint *listed_queries,
                       global const float *keys, global const uint *sources, global const Real *weights,
                       uint count, uint pair_count, uint height)
{
    const size_t at = get_global_id(0);
    if (at <= height)
        starts[at] = segment_start(keys, pair_count, at);
    if (at < pair_count)
        listed_weights[at] = weights[sources[at]], listed_queries[at] = sources[at] / count;
}

kernel void table_gradient(global Pack *out, global const Pack *queries, global const Pack *table,
                           global const uint *starts, global const Real *listed_weights,
                           global const uint *listed_queries, uint packs, ulong total)
{
    START_ROW(table)
    const uint end = starts[row + 1];
    UNROLL_BY_3 for (uint i = starts[row]; i < end; i++)
        add_gradient(sums, listed_weights[i], own, queries + (size_t)listed_queries[i] * PLANES * packs + pack, packs);
    END_ROW
}
