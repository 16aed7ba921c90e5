// One pass of a stable radix sort (LSD) of a table's rows, as count, scan and write.
//
// A group takes a *tile* of RUN rows for each of its items. The counts are laid out digit by digit, so
// their prefix sums say where each tile's rows of each digit go. A table's columns lie one after
// another.

#define RADIX 16
#define RUN 8

// What the rows are sorted by: a column, or one half of each weight.
#define KEY global const uint *words, ulong key_start, uint key_stride, uint rows
#define KEY_OF(row) words[key_start + (ulong)(row) * key_stride]

#define DIGIT_OF(row) ((KEY_OF(row) >> shift) % RADIX)

// Declares this `item`, the `start` of its tile, and the tile's `len`.
#define LOCATE_TILE                                                                            \
    uint item = get_local_id(0), items = get_local_size(0);                                    \
    uint start = get_group_id(0) * items * RUN, len = min(items * RUN, rows - start);
#define COUNT_AT(digit) ((digit) * (ulong)get_num_groups(0) + get_group_id(0))

// Sets the bits of `masks[slot]` in which two keys differ. The other digits need no pass.
kernel void find_differing_bits(KEY, uint slot, volatile global uint *masks) {
    local uint of_group;
    if (get_local_id(0) == 0) of_group = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint first = KEY_OF(0);
    uint bits = 0;
    for (ulong row = get_global_id(0); row < rows; row += get_global_size(0))
        bits |= KEY_OF(row) ^ first;
    if (bits != 0) atomic_or(&of_group, bits);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) atomic_or(masks + slot, of_group);
}

// Items that run together count in different banks.
#define BANKS 32

kernel void count_digits(KEY, uint shift, global ulong *counts) {
    local uint own[RADIX * BANKS];
    LOCATE_TILE
    for (uint at = item; at < RADIX * BANKS; at += items) own[at] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint digits[RUN];
    for (uint i = 0; i < RUN; i++) digits[i] = DIGIT_OF(start + min(i * items + item, len - 1));
    for (uint i = 0; i < RUN; i++)
        if (i * items + item < len) atomic_inc(own + digits[i] * BANKS + item % BANKS);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint digit = item; digit < RADIX; digit += items) {
        uint count = 0;
        for (uint bank = 0; bank < BANKS; bank++) count += own[digit * BANKS + (bank + digit) % BANKS];
        counts[COUNT_AT(digit)] = count;
    }
}

// The tile is sorted in local memory first, so that neighbouring items write neighbouring rows.
kernel void scatter_rows(KEY, uint shift, global const ulong *offsets, uint width, uint has_weights,
                         global const uint *ids, global const ulong *weights, global uint *new_ids,
                         global ulong *new_weights) {
    // For each digit and item, its rows, and then the place of the next of those.
    local ushort places[RADIX * MAX_GROUP];
    // For each place, its row in the tile above its digit.
    local ushort sorted[RUN * MAX_GROUP];
    local ulong sums[MAX_GROUP];
    local uint shifts[RADIX];
    LOCATE_TILE
    uint digits[RUN];
    for (uint i = 0; i < RUN; i++) digits[i] = DIGIT_OF(start + min(item * RUN + i, len - 1));
    for (uint digit = 0; digit < RADIX; digit++) places[digit * items + item] = 0;
    for (uint i = 0; i < RUN; i++) places[digits[i] * items + item] += item * RUN + i < len;
    barrier(CLK_LOCAL_MEM_FENCE);

    local ushort *own = places + item * RADIX;
    uint total = 0;
    for (uint i = 0; i < RADIX; i++) total += own[i];
    scan_group(sums, total);
    uint place = sums[item] - total;
    for (uint i = 0; i < RADIX; i++) {
        uint count = own[i], at = item * RADIX + i;
        if ((at & (items - 1)) == 0) shifts[at / items] = offsets[COUNT_AT(at / items)] - place;
        own[i] = place;
        place += count;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = 0; i < RUN; i++)
        if (item * RUN + i < len) sorted[places[digits[i] * items + item]++] = (item * RUN + i) * RADIX + digits[i];
    barrier(CLK_LOCAL_MEM_FENCE);

    // All loads of a column come before its stores, so that they are under way together.
    uint from[RUN], to[RUN];
    for (uint i = 0; i < RUN; i++) {
        uint at = min(i * items + item, len - 1);
        from[i] = start + sorted[at] / RADIX;
        to[i] = shifts[sorted[at] % RADIX] + at;
    }
#define MOVE(Type, source, target) {                                                           \
        Type moved[RUN];                                                                       \
        for (uint i = 0; i < RUN; i++) moved[i] = (source)[from[i]];                           \
        for (uint i = 0; i < RUN; i++)                                                         \
            if (i * items + item < len) (target)[to[i]] = moved[i];                            \
    }
    for (uint column = 0; column < width; column++)
        MOVE(uint, ids + column * (ulong)rows, new_ids + column * (ulong)rows)
    if (has_weights) MOVE(ulong, weights, new_weights)
}
