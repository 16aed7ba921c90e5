
kernel void formula(PARAMETERS, global Element *restrict sums)
{
    local Element totals[MOST_ITEMS];
    ulong first = get_group_id(0) * share;
    const ulong end = min(first + share, len);
    Element sum = 0;
#if WIDTH > 1
    if (len > LONGEST_ORDERED) {
        Lanes lanes = {(Pack)(0)};
        for (ulong pack = first / WIDTH + ITEM; pack < end / WIDTH; pack += ITEMS)
            lanes.all += compute_pack(ARGUMENTS, pack);
        for (uint lane = 0; lane < WIDTH; lane++)
            sum += lanes.each[lane];
        first = end - end % WIDTH;
    }
#endif
    for (ulong i = first + ITEM; i < end; i += ITEMS)
        sum += AT(compute, i);
    sum = group_sum(sum, totals);
    if (ITEM == 0)
        sums[get_group_id(0)] = sum;
}

kernel void combine(uint count, global const Element *restrict sums, global Element *restrict out)
{
    local Element totals[MOST_ITEMS];
    Element sum = 0;
    for (uint i = ITEM; i < count; i += ITEMS)
        sum += sums[i];
    sum = group_sum(sum, totals);
    if (ITEM == 0)
        out[0] = sum;
}
