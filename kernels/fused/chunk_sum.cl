
// The sum of this group's chunk of the positions.
static Element chunk_sum(PARAMETERS, local Element *totals)
{
    ulong first = get_group_id(0) * chunk;
    const ulong end = min(first + chunk, len);
    Element sum = 0;
#if WIDTH > 1
    if (len > MAX_ORDERED) {
        Lanes lanes = {(Pack)(0)};
        for (ulong pack = first / WIDTH + ITEM; pack < end / WIDTH; pack += ITEMS)
            lanes.all += compute_pack(ARGUMENTS, pack);
        for (uint lane = 0; lane < WIDTH; lane++)
            sum += lanes.each[lane];
        first = end - end % WIDTH;
    }
#endif
    // With a constant stride, Intel's compiler vectorises this loop and reorders the sum.
    for (ulong i = first + ITEM; i < end; i += get_local_size(0))
        sum += AT(compute, i);
    return group_sum(sum, totals);
}
