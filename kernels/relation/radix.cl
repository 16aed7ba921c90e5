// One pass of a stable radix sort (LSD) of a table's rows, as count, scan and write.
//
// A work-item takes a run of rows that lie together. The counts are laid out digit by digit, so
// their prefix sums say where each run's rows of each digit go. A table's columns lie one after
// another.

#define RADIX 16

// What the rows are sorted by: a column, or one half of each weight.
#define KEY global const uint *words, ulong key_start, uint key_stride, uint rows
#define KEY_OF(row) words[key_start + (ulong)(row) * key_stride]

// Declares the `run` of this work-item, and its `start` and `end`.
#define LOCATE_RUN                                                                             \
    uint run = get_global_id(0);                                                               \
    if (run >= run_count) return;                                                              \
    uint start = run * run_len;                                                                \
    uint end = start + min(run_len, rows - start);

// Sets the bits of `masks[slot]` in which two keys differ. The other digits need no pass.
kernel void find_differing_bits(KEY, uint slot, volatile global uint *masks) {
    uint first = KEY_OF(0);
    uint bits = 0;
    for (ulong row = get_global_id(0); row < rows; row += get_global_size(0))
        bits |= KEY_OF(row) ^ first;
    if (bits != 0) atomic_or(masks + slot, bits);
}

kernel void count_digits(KEY, uint shift, uint run_len, uint run_count, global ulong *counts) {
    LOCATE_RUN
    uint own[RADIX];
    for (uint digit = 0; digit < RADIX; digit++) own[digit] = 0;
    for (uint row = start; row < end; row++) own[(KEY_OF(row) >> shift) % RADIX]++;
    for (uint digit = 0; digit < RADIX; digit++) counts[digit * (ulong)run_count + run] = own[digit];
}

kernel void scatter_rows(KEY, uint shift, uint run_len, uint run_count, global const ulong *offsets,
                         uint width, uint has_weights, global const uint *ids, global const ulong *weights,
                         global uint *new_ids, global ulong *new_weights) {
    LOCATE_RUN
    uint next[RADIX];
    for (uint digit = 0; digit < RADIX; digit++) next[digit] = offsets[digit * (ulong)run_count + run];
    for (uint row = start; row < end; row++) {
        uint new_row = next[(KEY_OF(row) >> shift) % RADIX]++;
        for (uint column = 0; column < width; column++)
            new_ids[column * (ulong)rows + new_row] = ids[column * (ulong)rows + row];
        if (has_weights) new_weights[new_row] = weights[row];
    }
}
