
kernel void totals_of_shares(PARAMETERS, global Total *restrict shares)
{
    local Total totals[MOST_ITEMS];
    const ulong first = get_group_id(0) * share, end = min(first + share, len);
    Total sum = 0;
    for (ulong i = first + ITEM; i < end; i += ITEMS)
        sum += TERM(i);
    sum = group_sum(sum, totals);
    if (ITEM == 0)
        shares[get_group_id(0)] = sum;
}

// A tile is loaded and stored by neighbours side by side. In between, each item sums one run of it.
kernel void formula(PARAMETERS, global const Total *restrict shares, global Element *restrict out)
{
    local Total totals[MOST_ITEMS], tile[MOST_ITEMS * RUN];
    const ulong first = get_group_id(0) * share, end = min(first + share, len);
    Total carried = 0;
    for (uint earlier = ITEM; earlier < get_group_id(0); earlier += ITEMS)
        carried += shares[earlier];
    carried = group_sum(carried, totals);
    for (ulong start = first; start < end; start += ITEMS * RUN) {
        for (uint at = ITEM; at < ITEMS * RUN; at += ITEMS)
            tile[at] = start + at < end ? TERM(start + at) : 0;
        MEET;
        Total sum = 0;
        for (uint at = 0; at < RUN; at++)
            sum += tile[ITEM * RUN + at];
        totals[ITEM] = sum;
        for (uint reach = 1; reach < ITEMS; reach *= 2) {
            MEET;
            if (ITEM >= reach)
                sum += totals[ITEM - reach];
            MEET;
            totals[ITEM] = sum;
        }
        MEET;
        sum = ITEM > 0 ? carried + totals[ITEM - 1] : carried;
        for (uint at = 0; at < RUN; at++)
            tile[ITEM * RUN + at] = sum += tile[ITEM * RUN + at];
        MEET;
        for (uint at = ITEM; at < ITEMS * RUN && start + at < end; at += ITEMS)
            EMIT(start + at, at > 0 ? tile[at - 1] : carried, tile[at]);
        carried = tile[ITEMS * RUN - 1];
        MEET;
    }
}
