// The cross-entropy of rows of logits, and its gradient. Each row has a team of so many work-items: a
// power of two, up to GROUP.
#include "real.cl"

#ifdef DOUBLES
#define LEAST (-DBL_MAX)
#else
#define LEAST (-FLT_MAX)
#endif
// The logits that an item loads at a time.
#define RUN 8

// One pass, in which a sum of exponentials is scaled down whenever its greatest term rises.
kernel IN_GROUPS void losses(global Real *out, global Real *normalizers, global const Real *logits,
                             global const uint *targets, uint height, uint width, uint team)
{
    local Real peaks[GROUP], sums[GROUP];
    const size_t row = get_global_id(0) / team;
    const uint member = ITEM % team;
    logits += min(row, (size_t)height - 1) * width;
    Real peak = LEAST, sum = 0;
    for (uint first = member; first < width; first += RUN * team) {
        Real run[RUN], higher = peak;
        UNROLL for (uint i = 0; i < RUN; i++) {
            run[i] = first + i * team < width ? logits[first + i * team] : -INFINITY;
            higher = fmax(higher, run[i]);
        }
        sum *= exp(peak - higher);
        peak = higher;
        UNROLL for (uint i = 0; i < RUN; i++)
            sum += exp(run[i] - peak);
    }
    for (uint reach = team / 2; reach > 0; reach /= 2) {
        if (member >= reach && member < 2 * reach)
            peaks[ITEM] = peak, sums[ITEM] = sum;
        BARRIER;
        if (member < reach) {
            const Real higher = fmax(peak, peaks[ITEM + reach]);
            sum = sum * exp(peak - higher) + sums[ITEM + reach] * exp(peaks[ITEM + reach] - higher);
            peak = higher;
        }
    }
    if (member == 0 && row < height) {
        out[row] = peak - logits[targets[row]] + log(sum);
        normalizers[row] = peak + log(sum);
    }
}

kernel void gradient(global Real *restrict out, global const Real *restrict logits, global const uint *targets,
                     global const Real *normalizers, global const Real *weights, uint height, uint width, uint team)
{
    const size_t row = get_global_id(0) / team;
    if (row >= height)
        return;
    const Real normalizer = normalizers[row], weight = weights[row];
    const uint target = targets[row];
    UNROLL_BY_8 for (uint column = ITEM % team; column < width; column += team)
        out[row * width + column] = weight * (exp(logits[row * width + column] - normalizer) - (column == target));
}
