// The score of a row, from a sum of terms and the sum of the row's squares.
//
// A score is the dot product. With COSINE it is divided by the row's length, and is 0 for a row of
// zeros. With EUCLIDEAN it is minus the distance.
#include "stored.cl"

#ifdef EUCLIDEAN
#define add_term(sum, a, b) ((sum) - ((a) - (b)) * ((a) - (b)))
#else
#define add_term(sum, a, b) ((sum) + (a) * (b))
#endif

#ifdef COSINE
#define finished(sum, square) ((square) == 0 ? (sum) * 0 : (sum) / sqrt(square))
#define needs_rescaling(sum, square) !is_safe(square)
#elif defined(EUCLIDEAN)
#define finished(sum, square) (-sqrt(-(sum)))
#define needs_rescaling(sum, square) !is_safe(-(sum))
#else
#define finished(sum, square) (sum)
#define needs_rescaling(sum, square) false
#endif

// Whether a sum of squares has neither overflowed nor lost digits to underflow.
#ifdef DOUBLES
#define is_safe(square) ((square) >= DBL_MIN / DBL_EPSILON && (square) <= DBL_MAX)
#else
#define is_safe(square) ((square) >= FLT_MIN / FLT_EPSILON && (square) <= FLT_MAX)
#endif

#ifdef EUCLIDEAN
#define term_at(at) (stored_one(row, at) - query[(size_t)(at) * stride])
#else
#define term_at(at) stored_one(row, at)
#endif

// The greatest size among the terms that are squared. The query's elements lie `stride` apart.
Real largest_term(global const Stored *row, global const Real *query, uint stride, uint width)
{
    Real largest = 0;
    for (uint at = 0; at < width; at++)
        largest = fmax(largest, fabs(term_at(at)));
    return largest;
}

// A score whose squares are not safe, measured in units of its largest term. If that is 0, `score` was right.
Real rescaled(Real score, global const Stored *row, global const Real *query, uint stride, uint width)
{
    const Real unit = largest_term(row, query, stride, width);
    if (unit == 0)
        return score;
    Real square = 0, product = 0;
    for (uint at = 0; at < width; at++) {
        const Real term = term_at(at), scaled = isinf(term) ? term : term / unit;
        square += scaled * scaled;
        product += scaled * query[(size_t)at * stride];
    }
#ifdef EUCLIDEAN
    return -sqrt(square) * unit;
#else
    return product / sqrt(square);
#endif
}
