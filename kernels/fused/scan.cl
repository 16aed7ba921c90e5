
// A reduce-then-scan prefix sum of TERM. EMIT gets the sums before and after each position.
kernel void chunk_totals(KERNEL_PARAMETERS, global Total *restrict chunk_sums)
{
    local Total totals[MAX_ITEMS];
    const ulong first = get_group_id(0) * chunk, end = min(first + chunk, len);
    Total sum = 0;
    for (ulong i = first + ITEM; i < end; i += ITEMS)
        sum += TERM(i);
    sum = group_sum(sum, totals);
    if (ITEM == 0)
        chunk_sums[get_group_id(0)] = sum;
}

// A tile is loaded and stored by neighbours side by side. In between, each item sums one run of it.
kernel void formula(KERNEL_PARAMETERS, global const Total *restrict chunk_sums, global Element *restrict out)
{
    local Total totals[MAX_ITEMS], tile[MAX_ITEMS * RUN];
    const ulong first = get_group_id(0) * chunk, end = min(first + chunk, len);
    Total carried = 0;
    for (uint earlier = ITEM; earlier < get_group_id(0); earlier += ITEMS)
        carried += chunk_sums[earlier];
    carried = group_sum(carried, totals);
    for (ulong start = first; start < end; start += ITEMS * RUN) {
        for (uint at = ITEM; at < ITEMS * RUN; at += ITEMS)
            tile[at] = start + at < end ? TERM(start + at) : 0;
        BARRIER;
        Total sum = 0;
        for (uint at = 0; at < RUN; at++)
            sum += tile[ITEM * RUN + at];
        totals[ITEM] = sum;
        for (uint reach = 1; reach < ITEMS; reach *= 2) {
            BARRIER;
            if (ITEM >= reach)
                sum += totals[ITEM - reach];
            BARRIER;
            totals[ITEM] = sum;
        }
        BARRIER;
        sum = ITEM > 0 ? carried + totals[ITEM - 1] : carried;
        for (uint at = 0; at < RUN; at++)
            tile[ITEM * RUN + at] = sum += tile[ITEM * RUN + at];
        BARRIER;
        for (uint at = ITEM; at < ITEMS * RUN && start + at < end; at += ITEMS)
            EMIT(start + at, at > 0 ? tile[at - 1] : carried, tile[at]);
        carried = tile[ITEMS * RUN - 1];
        BARRIER;
    }
}
