
// A sum in one launch, for NVIDIA only, since it needs a fence between groups. The group that ends
// last adds up the sums of all, in the order of their chunks.
kernel void formula(KERNEL_PARAMETERS, volatile global Element *sums, volatile global uint *arrived,
                    global Element *restrict out)
{
    local Element totals[MAX_ITEMS];
    local uint is_last;
    const uint groups = get_num_groups(0);
    Element sum = chunk_sum(ARGUMENTS, totals);
    if (groups > 1) {
        if (ITEM == 0) {
            sums[get_group_id(0)] = sum;
            asm volatile("membar.gl;" ::: "memory");
            is_last = atomic_inc(arrived) == groups - 1;
            asm volatile("membar.gl;" ::: "memory");
            if (is_last)
                *arrived = 0;
        }
        BARRIER;
        if (!is_last)
            return;
        sum = 0;
#pragma unroll 4
        for (uint i = ITEM; i < groups; i += ITEMS)
            sum += sums[i];
        sum = group_sum(sum, totals);
    }
    if (ITEM == 0)
        out[0] = sum;
}
