// The order of scores, and a bitonic sort by it in local memory.
#ifndef ORDER_CL
#define ORDER_CL
#include "real.cl"

// The most pairs that a group sorts.
#define MAX_SORTED 2048

// The greater key comes first, and NaN last. Of equal keys, that with the lower index is first.
inline bool precedes(Real a, uint a_index, Real b, uint b_index)
{
    return a > b || (!(a < b) && ((a != a) == (b != b) ? a_index < b_index : b != b));
}

// A bitonic sort of `size` pairs, a power of two. It needs a barrier before it, and ends with one.
inline __attribute__((always_inline)) void sort_pairs(local Real *keys, local uint *indices, uint size)
{
    for (uint run = 2, gap = 1; run <= size;) {
        for (uint pair = ITEM; pair < size / 2; pair += GROUP) {
            const uint low = 2 * pair - (pair & (gap - 1)), high = low + gap;
            const Real a = keys[low], b = keys[high];
            const uint a_index = indices[low], b_index = indices[high];
            if (precedes(b, b_index, a, a_index) == ((low & run) == 0)) {
                keys[low] = b, indices[low] = b_index;
                keys[high] = a, indices[high] = a_index;
            }
        }
        BARRIER;
        gap /= 2;
        if (gap == 0)
            gap = run, run *= 2;
    }
}

#endif
