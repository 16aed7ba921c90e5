
// Stores every element. A group takes one chunk of the positions, in packs of WIDTH.
kernel void formula(KERNEL_PARAMETERS, global Element *restrict out)
{
    ulong first = get_group_id(0) * chunk;
    const ulong end = min(first + chunk, len);
#if WIDTH > 1
    for (ulong pack = first / WIDTH + ITEM; pack < end / WIDTH; pack += ITEMS)
        ((global Pack *)out)[pack] = compute_pack(ARGUMENTS, pack);
    first = end - end % WIDTH;
#endif
    for (ulong i = first + ITEM; i < end; i += ITEMS)
        out[i] = AT(compute, i);
}
