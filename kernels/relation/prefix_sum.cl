// Sums and exclusive prefix sums of counts, which saturate. This is reduce-then-scan: each group
// takes `span` counts, and adds the totals of the groups before it to its own prefix sums.

#define MAX_GROUP 256

static ulong plus(ulong a, ulong b) {
    ulong sum = a + b;
    return sum < a ? ULONG_MAX : sum;
}

// Leaves the inclusive prefix sums of the work-items' terms in `sums` (Hillis and Steele).
static void scan_group(local ulong *sums, ulong term) {
    uint item = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[item] = term;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint distance = 1; distance < get_local_size(0); distance *= 2) {
        ulong earlier = item >= distance ? sums[item - distance] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[item] = plus(sums[item], earlier);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

// The sum of some counts, for each work-item of a group.
static ulong sum_in_group(local ulong *sums, global const ulong *counts, ulong start, ulong end) {
    ulong sum = 0;
    for (ulong position = start + get_local_id(0); position < end; position += get_local_size(0))
        sum = plus(sum, counts[position]);
    scan_group(sums, sum);
    return sums[get_local_size(0) - 1];
}

kernel void sum_spans(global const ulong *counts, ulong len, ulong span, global ulong *totals) {
    local ulong sums[MAX_GROUP];
    ulong start = get_group_id(0) * span;
    ulong total = sum_in_group(sums, counts, start, min(start + span, len));
    if (get_local_id(0) == 0) totals[get_group_id(0)] = total;
}

// Replaces the counts by their prefix sums, and puts the sum of all after them. `span` is a
// multiple of the group's size.
kernel void scan_spans(global ulong *counts, ulong len, ulong span, global const ulong *totals) {
    local ulong sums[MAX_GROUP];
    uint item = get_local_id(0);
    ulong start = get_group_id(0) * span;
    ulong before = sum_in_group(sums, totals, 0, get_group_id(0));
    for (ulong tile = start; tile < min(start + span, len); tile += get_local_size(0)) {
        ulong position = tile + item;
        scan_group(sums, position < len ? counts[position] : 0);
        if (position < len) counts[position] = plus(before, item > 0 ? sums[item - 1] : 0);
        if (position == len - 1) counts[len] = plus(before, sums[item]);
        before = plus(before, sums[get_local_size(0) - 1]);
    }
}
