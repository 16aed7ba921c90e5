// A stable merge sort of numbers with their indices: a bitonic sort of short runs, and then
// merge-path merges. NaN comes last. `sign` is 1 for descending order, and -1 for ascending.
#include "order.cl"

// The runs that `merge_many` merges into one.
#define WAYS 8
// The results of one work-item in a merge.
#define MERGED 8

// Sorts runs of a power of two, up to MAX_SORTED numbers. One for each group.
kernel IN_GROUPS void sort_runs(global Real *out, global uint *out_indices, global const Real *numbers,
                                uint count, uint run, Real sign)
{
    local Real keys[MAX_SORTED];
    local uint indices[MAX_SORTED];
    const uint first = get_group_id(0) * run;
    for (uint i = ITEM; i < run; i += GROUP)
        keys[i] = first + i < count ? sign * numbers[first + i] : NAN, indices[i] = first + i;
    BARRIER;
    sort_pairs(keys, indices, run);
    for (uint i = ITEM; i < run && first + i < count; i += GROUP)
        out[first + i] = sign * keys[i], out_indices[first + i] = indices[i];
}

#define is_before(a, b) precedes(sign * keys[a], a, sign * keys[b], b)

// Each number finds its place in each of the runs that merge with its own, a power of two long. That is more work than
// `merge_runs` does, in a third of the launches. One work-item for each number.
kernel void merge_many(global Real *out, global uint *out_indices, global const Real *keys,
                       global const uint *indices, uint count, uint run, Real sign)
{
    const uint own = get_global_id(0), first = own / run / WAYS * WAYS * run;
    if (own >= count)
        return;
    uint before[WAYS] = {0};
    for (uint gap = run; gap > 0; gap /= 2)
        UNROLL for (uint way = 0; way < WAYS; way++) {
            const uint probe = first + way * run + before[way] + gap - 1;
            const bool is_inside = (before[way] + gap <= run) & (probe < count);
            before[way] += is_inside & is_before(min(probe, count - 1), own) ? gap : 0;
        }
    uint place = first;
    UNROLL for (uint way = 0; way < WAYS; way++)
        place += before[way];
    out[place] = keys[own], out_indices[place] = indices[own];
}

// Merges pairs of sorted runs. One work-item for each MERGED numbers.
kernel void merge_runs(global Real *out, global uint *out_indices, global const Real *keys,
                       global const uint *indices, uint count, uint run, Real sign)
{
    if (get_global_id(0) * MERGED >= count)
        return;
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
