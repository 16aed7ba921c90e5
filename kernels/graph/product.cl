// The product of two sparse matrices (SpGEMM), as expand, sort and compress. The sort is stable, so the terms of an
// entry are added in the order of the left side's entries. The terms are a table of rows, columns and numbers.
#include "pieces.cl"
#include "sorting.cl"

// One count for each entry of the left side, whose prefix sums are the `starts` of its terms.
kernel void count_terms(uint entry_count, global const uint *inner, global const uint *b_offsets, global ulong *counts) {
    FOR_EACH(entry, entry_count) counts[entry] = b_offsets[inner[entry] + 1] - b_offsets[inner[entry]];
}

kernel void find_row_starts(uint len, global const uint *offsets, global const ulong *starts, global ulong *row_starts) {
    FOR_EACH(row, len) row_starts[row] = starts[offsets[row]];
}

// The last position from `first` to before `end` whose start is not past a term.
static uint holder_of(global const ulong *starts, uint first, uint end, ulong term) {
    while (end - first > 1) {
        uint middle = first + (end - first) / 2;
        if (starts[middle] <= term) first = middle;
        else end = middle;
    }
    return first;
}

// The `len` terms of some rows.
kernel void expand(uint first_row, uint end_row, uint len, global const uint *offsets, global const uint *inner,
                   global const double *a, global const uint *b_offsets, global const uint *b_columns,
                   global const double *b, global const ulong *starts, global const ulong *row_starts,
                   global uint *ids, global double *terms) {
    FOR_EACH(at, len) {
        ulong term = row_starts[first_row] + at;
        uint row = holder_of(row_starts, first_row, end_row, term);
        uint entry = holder_of(starts, offsets[row], offsets[row + 1], term);
        uint b_entry = b_offsets[inner[entry]] + (uint)(term - starts[entry]);
        ids[at] = row - first_row;
        ids[(size_t)len + at] = b_columns[b_entry];
        terms[at] = (a ? a[entry] : 1.0) * (b ? b[b_entry] : 1.0);
    }
}

// Adds up each run of sorted terms, from the first. `places` has the runs before each term.
kernel void compress(uint len, global const uint *ids, global const double *terms, global const ulong *places,
                     global uint *columns, global double *sums) {
    FOR_EACH(at, len) {
        ulong place = places[at];
        if (places[at + 1] == place) continue;
        double sum = 0;
        for (uint term = at; term < len && places[term + 1] == place + 1; term++) sum += terms[term];
        columns[place] = ids[(size_t)len + at];
        sums[place] = sum;
    }
}

// Where each of these rows ends, after so many `earlier` entries. Sorting has moved no term out of its row.
kernel void find_row_ends(uint first_row, uint end_row, uint earlier, global const ulong *row_starts,
                          global const ulong *places, global uint *ends) {
    FOR_EACH(at, end_row - first_row)
        ends[at] = earlier + places[row_starts[first_row + at + 1] - row_starts[first_row]];
}
