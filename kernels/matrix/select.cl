// Top-k of each list of scores, for k up to MAX_SELECTED. NaN is never selected.
//
// The k best scores lie in the k blocks whose maxima are greatest, so only those blocks are read.
#include "order.cl"

#define MAX_SELECTED (MAX_SORTED / 2)
#define BATCH (MAX_SELECTED / GROUP)

// The best of each block, in lists of `count` scores that start `pitch` apart. Eight work-items
// for each block of all lists.
kernel IN_GROUPS void find_block_maxima(global Real *block_maxima, global const Real *scores, uint count,
                                 ulong pitch, uint lists)
{
    local Real found[GROUP];
    const uint blocks = (count + GROUP - 1) / GROUP;
    const size_t block = get_global_id(0) / 8, list = block / blocks;
    Real best = NAN;
    if (list < lists) {
        const uint first = block % blocks * GROUP, end = min(count, first + GROUP);
        UNROLL_BY_8 for (uint at = first + ITEM % 8; at < end; at += 8)
            best = fmax(best, scores[list * pitch + at]);
    }
    found[ITEM] = best;
    BARRIER;
    if (list < lists && ITEM % 8 == 0) {
        for (uint i = 1; i < 8; i++)
            best = fmax(best, found[ITEM + i]);
        block_maxima[block] = best;
    }
}

// One group for each list. `found` gets k pairs of a score's bits and its index, best first, and
// UINT_MAX for the indices that are left over.
kernel IN_GROUPS void select_best(global Bits *found, global const Real *scores,
                                  global const Real *block_maxima, uint count, ulong pitch, uint k)
{
    local Real keys[MAX_SORTED], first_threshold;
    local uint indices[MAX_SORTED], chosen[MAX_SELECTED], held;
    const uint blocks = (count + GROUP - 1) / GROUP;
    scores += get_group_id(0) * pitch;
    block_maxima += get_group_id(0) * (size_t)blocks;
    found += get_group_id(0) * (size_t)k * 2;

    // Each work-item finds the best of some blocks. The kth best of those is a first threshold.
    Real own = -INFINITY;
    UNROLL_BY_8 for (uint block = ITEM; block < blocks; block += GROUP)
        own = fmax(own, block_maxima[block]);
    keys[ITEM] = own;
    BARRIER;
    uint rank = 0;
    UNROLL_BY_8 for (uint other = 0; other < GROUP; other++)
        rank += other < ITEM ? keys[other] >= own : keys[other] > own;
    if (rank == min(k, (uint)GROUP) - 1)
        first_threshold = k <= GROUP ? own : -INFINITY;
    BARRIER;

    // The first pass reads the blocks' maxima, and the second the chosen blocks. Scores that reach
    // the threshold are buffered, and sorting the buffer raises the threshold.
    Real threshold = first_threshold;
    uint threshold_index = UINT_MAX, total = blocks, start = 0, kept = 0;
    bool is_of_blocks = true;
    if (ITEM == 0)
        held = 0;
    do {
        BARRIER;
        Real key[BATCH];
        uint index[BATCH];
        UNROLL for (uint i = 0; i < BATCH; i++) {
            const uint at = start + i * GROUP + ITEM;
            index[i] = is_of_blocks || at >= total ? at : chosen[at / GROUP] * GROUP + ITEM;
            key[i] = at < total && index[i] < count ? (is_of_blocks ? block_maxima : scores)[index[i]] : NAN;
        }
        UNROLL for (uint i = 0; i < BATCH; i++)
            if (precedes(key[i], index[i], threshold, threshold_index)) {
                const uint slot = atomic_inc(&held);
                keys[slot] = key[i], indices[slot] = index[i];
            }
        BARRIER;
        start += MAX_SELECTED;
        kept = held;
        const bool is_last = start >= total;
        const bool sorts = is_last || kept > min(k + GROUP, (uint)MAX_SELECTED);
        const uint size = sorts && kept > 1 ? 1u << (32 - clz(kept - 1)) : 0;
        for (uint slot = kept + ITEM; slot < size; slot += GROUP)
            keys[slot] = NAN, indices[slot] = UINT_MAX;
        BARRIER;
        sort_pairs(keys, indices, size);
        if (sorts && kept >= k)
            kept = k, threshold = keys[k - 1], threshold_index = indices[k - 1];
        if (is_last && is_of_blocks) {
            for (uint slot = ITEM; slot < kept; slot += GROUP)
                chosen[slot] = indices[slot];
            is_of_blocks = false, threshold_index = UINT_MAX, total = kept * GROUP, start = 0, kept = 0;
        }
        if (ITEM == 0)
            held = kept;
    } while (start < total);

    for (uint slot = ITEM; slot < k; slot += GROUP) {
        found[2 * slot] = slot < kept ? as_bits(keys[slot]) : 0;
        found[2 * slot + 1] = slot < kept ? indices[slot] : UINT_MAX;
    }
}
