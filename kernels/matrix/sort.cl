// A stable merge sort of numbers with their indices: a bitonic sort of short runs, and then
// merge-path merges. NaN comes last. `sign` is 1 for descending order, and -1 for ascending.
#include "order.cl"

// The results of one work-item in a merge.
#define MERGED 8

// Sorts runs of MAX_SORTED numbers, one for each group.
kernel IN_GROUPS void sort_runs(global Real *out, global uint *out_indices, global const Real *numbers,
                                uint count, Real sign)
{
    local Real keys[MAX_SORTED];
    local uint indices[MAX_SORTED];
    const uint first = get_group_id(0) * MAX_SORTED;
    for (uint i = ITEM; i < MAX_SORTED; i += GROUP)
        keys[i] = first + i < count ? sign * numbers[first + i] : NAN, indices[i] = first + i;
    BARRIER;
    sort_pairs(keys, indices, MAX_SORTED);
    for (uint i = ITEM; i < MAX_SORTED && first + i < count; i += GROUP)
        out[first + i] = sign * keys[i], out_indices[first + i] = indices[i];
}

// Merges pairs of sorted runs. One work-item for each MERGED numbers.
kernel void merge_runs(global Real *out, global uint *out_indices, global const Real *keys,
                       global const uint *indices, uint count, uint run, Real sign)
{
    if (get_global_id(0) * MERGED >= count)
        return;
#define is_before(a, b) precedes(sign * keys[a], a, sign * keys[b], b)
    const uint first = get_global_id(0) * MERGED, start = first / run / 2 * 2 * run;
    const uint middle = start + min(run, count - start), end = middle + min(run, count - middle);
    // Of the results before `first`, those from the left run end at `left`.
    const uint taken = first - start;
    uint left = start + (taken > end - middle ? taken - (end - middle) : 0);
    for (uint high = min(first, middle); left < high;) {
        const uint probe = left + (high - left) / 2, rival = middle + (first - probe) - 1;
        if (is_before(probe, rival))
            left = probe + 1;
        else
            high = probe;
    }
    uint right = middle + (first - left);
    for (uint at = first; at < min(first + MERGED, end); at++) {
        const uint from = right == end || (left < middle && is_before(left, right)) ? left++ : right++;
        out[at] = keys[from], out_indices[at] = indices[from];
    }
}
