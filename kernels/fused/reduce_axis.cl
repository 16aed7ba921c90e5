
// A group takes `ITEMS / depth` results, and one of `parts` stretches of their axis. Items that are
// neighbours read neighbouring elements: along the axis if it is the last, and else across it.
kernel void NAME(INPUTS, ulong extent, ulong inner, uint depth, ulong parts,
                 global Element *restrict values, global Position *restrict positions)
{
    local Candidate shared[MAX_ITEMS];
    const uint width = ITEMS / depth, spacing = inner == 1 ? 1 : width;
    const uint x = inner == 1 ? ITEM / depth : ITEM % width, y = inner == 1 ? ITEM % depth : ITEM / width;
    const ulong results = len / extent, tiles = get_num_groups(0) / parts;
    const ulong result = get_group_id(0) % tiles * width + x, part = get_group_id(0) / tiles;
    const ulong stretch = (extent + parts - 1) / parts, end = min(extent, (part + 1) * stretch);
    Candidate own = {IDENTITY};
    if (result < results) {
        ulong k = part * stretch + y, i = (result / inner * extent + k) * inner + result % inner;
        const ulong stride = depth * inner;
        for (; k + 3 * depth < end; k += 4 * depth, i += 4 * stride) {
            const Candidate a = TERM(i, k), b = TERM(i + stride, k + depth);
            const Candidate c = TERM(i + 2 * stride, k + 2 * depth), d = TERM(i + 3 * stride, k + 3 * depth);
            own = merged(merged(merged(merged(own, a), b), c), d);
        }
        for (; k < end; k += depth, i += stride)
            own = merged(own, TERM(i, k));
    }
    for (uint reach = depth / 2; reach > 0; reach /= 2) {
        if (y >= reach && y < 2 * reach)
            shared[ITEM] = own;
        BARRIER;
        if (y < reach)
            own = merged(own, shared[ITEM + reach * spacing]);
    }
    if (y == 0 && result < results)
        PUBLISH(own, part * results + result);
}
