// The order of scores, and a group's sort by it.
#ifndef ORDER_CL
#define ORDER_CL
#include "real.cl"

// The most pairs that a group sorts.
#define MOST_SORTED 2048

// The greater key comes first, and NaN last. Of equal keys, that with the lower place is first.
inline bool precedes(Real a, uint a_place, Real b, uint b_place)
{
    return a > b || (!(a < b) && ((a != a) == (b != b) ? a_place < b_place : b != b));
}

// A bitonic sort of `size` pairs, a power of two. The group has met before, and meets after.
inline __attribute__((always_inline)) void sort_pairs(local Real *keys, local uint *places, uint size)
{
    for (uint run = 2, gap = 1; run <= size;) {
        for (uint pair = ITEM; pair < size / 2; pair += GROUP) {
            const uint low = 2 * pair - (pair & (gap - 1)), high = low + gap;
            const Real a = keys[low], b = keys[high];
            const uint a_place = places[low], b_place = places[high];
            if (precedes(b, b_place, a, a_place) == ((low & run) == 0)) {
                keys[low] = b, places[low] = b_place;
                keys[high] = a, places[high] = a_place;
            }
        }
        MEET;
        gap /= 2;
        if (gap == 0)
            gap = run, run *= 2;
    }
}

#endif
