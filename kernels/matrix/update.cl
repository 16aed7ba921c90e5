// One step of SGD, ADAGRAD or ADAM, in place. `tensor/src/cpu/routines/update.rs` is its twin.
#include "segments.cl"

// With `is_dense`, there is a work-item for each pack of the parameter. Otherwise there is one for each
// pack of each of the `count` keys' rows, and that of the first of equal keys does the work.
// What an optimiser or a gradient lacks is some buffer that is not touched.
kernel void step_rows(global Pack *weights, global Pack *means, global Pack *squares, global const Real *steps,
                      global const Pack *dense, global const Pack *rows, global const float *keys,
                      global const uint *sources, uint is_dense, uint count, uint height, uint packs,
                      Real rate, Real decay)
{
    const size_t own = get_global_id(0) / packs;
    if (own >= (is_dense ? height : count))
        return;
    const uint pack = get_global_id(0) % packs, row = is_dense ? own : index_of(keys[own]);
    if (!is_dense && (row >= height || (own > 0 && keys[own - 1] == keys[own])))
        return;
    const size_t at = (size_t)row * packs + pack;
    const Pack weight = weights[at];
    Pack gradient = is_dense ? dense[at] : 0;
#if defined(ADAGRAD) || defined(ADAM)
    Pack square = squares[at];
#endif
    for (uint i = is_dense ? segment_start(keys, count, row) : own; i < count && index_of(keys[i]) == row; i++)
        gradient += rows[(size_t)sources[i] * packs + pack];
    gradient += decay * weight;

#if defined(ADAGRAD)
    squares[at] = square += gradient * gradient;
    gradient /= sqrt(square) + REAL(1e-10);
#elif defined(ADAM)
    const Pack mean = means[at] = REAL(0.9) * means[at] + REAL(0.1) * gradient;
    squares[at] = square = REAL(0.999) * square + REAL(0.001) * gradient * gradient;
    // These are 1 - 0.9^step and 1 - 0.999^step.
    const Real mean_share = -expm1((steps[row] + 1) * REAL(-0.10536051565782628));
    const Real square_share = -expm1((steps[row] + 1) * REAL(-0.0010005003335835344));
    gradient = mean / mean_share / (sqrt(square / square_share) + REAL(1e-8));
#endif
    weights[at] = weight - rate * gradient;
}

// Counts that step for Adam. One work-item for each row, or else for each key.
kernel void count_step(global Real *steps, global const float *keys, uint is_dense, uint count, uint height)
{
    const size_t own = get_global_id(0);
    if (is_dense && own < height)
        steps[own] += 1;
    if (!is_dense && own < count && index_of(keys[own]) < height && (own == 0 || keys[own - 1] != keys[own]))
        steps[index_of(keys[own])] += 1;
}
