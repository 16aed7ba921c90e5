// The k best of each list of scores, for k up to MOST_SELECTED. NaN is never selected.
//
// They lie in the k blocks of GROUP scores whose own best are best, so only those blocks are read.
#include "order.cl"

#define MOST_SELECTED (MOST_SORTED / 2)
#define BATCH (MOST_SELECTED / GROUP)

// The best of each block, in lists of `count` scores that start `pitch` apart. Eight work-items
// for each block of all lists.
kernel IN_GROUPS void find_bests(global Real *bests, global const Real *scores, uint count,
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
    MEET;
    if (list < lists && ITEM % 8 == 0) {
        for (uint i = 1; i < 8; i++)
            best = fmax(best, found[ITEM + i]);
        bests[block] = best;
    }
}

// One group for each list. `found` gets k pairs of a score's bits and its place, best first, and
// UINT_MAX for the places that are left over.
kernel IN_GROUPS void select_best(global Bits *found, global const Real *scores,
                                  global const Real *bests, uint count, ulong pitch, uint k)
{
    local Real keys[MOST_SORTED], first_bar;
    local uint places[MOST_SORTED], chosen[MOST_SELECTED], held;
    const uint blocks = (count + GROUP - 1) / GROUP;
    scores += get_group_id(0) * pitch;
    bests += get_group_id(0) * (size_t)blocks;
    found += get_group_id(0) * (size_t)k * 2;

    // Each work-item finds the best of some blocks. The kth best of those is a first bar.
    Real own = -INFINITY;
    UNROLL_BY_8 for (uint block = ITEM; block < blocks; block += GROUP)
        own = fmax(own, bests[block]);
    keys[ITEM] = own;
    MEET;
    uint rank = 0;
    UNROLL_BY_8 for (uint other = 0; other < GROUP; other++)
        rank += other < ITEM ? keys[other] >= own : keys[other] > own;
    if (rank == min(k, (uint)GROUP) - 1)
        first_bar = k <= GROUP ? own : -INFINITY;
    MEET;

    // The blocks' bests pass by, and then the chosen blocks. What reaches the bar is held, and
    // sorting what is held raises the bar.
    Real bar = first_bar;
    uint bar_place = UINT_MAX, total = blocks, start = 0, kept = 0;
    bool is_of_blocks = true;
    if (ITEM == 0)
        held = 0;
    do {
        MEET;
        Real key[BATCH];
        uint place[BATCH];
        UNROLL for (uint i = 0; i < BATCH; i++) {
            const uint at = start + i * GROUP + ITEM;
            place[i] = is_of_blocks || at >= total ? at : chosen[at / GROUP] * GROUP + ITEM;
            key[i] = at < total && place[i] < count ? (is_of_blocks ? bests : scores)[place[i]] : NAN;
        }
        UNROLL for (uint i = 0; i < BATCH; i++)
            if (precedes(key[i], place[i], bar, bar_place)) {
                const uint slot = atomic_inc(&held);
                keys[slot] = key[i], places[slot] = place[i];
            }
        MEET;
        start += MOST_SELECTED;
        kept = held;
        const bool is_last = start >= total;
        const bool sorts = is_last || kept > min(k + GROUP, (uint)MOST_SELECTED);
        const uint size = sorts && kept > 1 ? 1u << (32 - clz(kept - 1)) : 0;
        for (uint slot = kept + ITEM; slot < size; slot += GROUP)
            keys[slot] = NAN, places[slot] = UINT_MAX;
        MEET;
        sort_pairs(keys, places, size);
        if (sorts && kept >= k)
            kept = k, bar = keys[k - 1], bar_place = places[k - 1];
        if (is_last && is_of_blocks) {
            for (uint slot = ITEM; slot < kept; slot += GROUP)
                chosen[slot] = places[slot];
            is_of_blocks = false, bar_place = UINT_MAX, total = kept * GROUP, start = 0, kept = 0;
        }
        if (ITEM == 0)
            held = kept;
    } while (start < total);

    for (uint slot = ITEM; slot < k; slot += GROUP) {
        found[2 * slot] = slot < kept ? as_bits(keys[slot]) : 0;
        found[2 * slot + 1] = slot < kept ? places[slot] : UINT_MAX;
    }
}
