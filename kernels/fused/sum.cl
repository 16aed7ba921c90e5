
// A sum in two launches: each group sums its chunk, and one group then sums those.
kernel void formula(KERNEL_PARAMETERS, global Element *restrict sums)
{
    local Element totals[MAX_ITEMS];
    const Element sum = chunk_sum(ARGUMENTS, totals);
    if (ITEM == 0)
        sums[get_group_id(0)] = sum;
}

kernel void combine(uint count, global const Element *restrict sums, global Element *restrict out)
{
    local Element totals[MAX_ITEMS];
    Element sum = 0;
    for (uint i = ITEM; i < count; i += ITEMS)
        sum += sums[i];
    sum = group_sum(sum, totals);
    if (ITEM == 0)
        out[0] = sum;
}
