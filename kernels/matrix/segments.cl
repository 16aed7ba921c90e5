// Sums by index are a stable sort of the indices and a segmented sum. So they need no atomics, and add in
// a fixed order. The sorted indices are *keys*, and `sources` says where each came from.
#ifndef SEGMENTS_CL
#define SEGMENTS_CL
#include "real.cl"

// sort.cl sorts floats. Positive normal floats have the order of their bits.
#define key_of(index) as_float((index) + 0x00800000u)
#define index_of(key) (as_uint(key) - 0x00800000u)

// The position of the first of `count` keys whose index is this one, or greater.
inline uint segment_start(global const float *keys, uint count, uint index)
{
    uint first = 0;
    for (uint end = count; first < end;) {
        const uint middle = first + (end - first) / 2;
        if (index_of(keys[middle]) < index)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

#endif
