
// An extreme with its position, in two launches. BEATS is < for a minimum, and > for a maximum.
typedef struct { Element value; ulong at; } Candidate;

// Any number beats NaN, and of equals the earlier wins.
static Candidate better(Candidate a, Element value, ulong at)
{
    const Candidate b = {value, at};
    const bool ties = value == a.value || (isnan(value) && isnan(a.value));
    if (ties ? at < a.at : value BEATS a.value || isnan(a.value))
        return b;
    return a;
}

static void publish(Candidate own, local Element *values, local ulong *indices,
                    global Element *extremes, global Position *positions)
{
    for (uint reach = ITEMS / 2; reach > 0; reach /= 2) {
        if (ITEM >= reach && ITEM < 2 * reach)
            values[ITEM] = own.value, indices[ITEM] = own.at;
        BARRIER;
        if (ITEM < reach)
            own = better(own, values[ITEM + reach], indices[ITEM + reach]);
    }
    if (ITEM == 0)
        extremes[get_group_id(0)] = own.value, positions[get_group_id(0)] = own.at;
}

kernel void formula(KERNEL_PARAMETERS, global Element *restrict extremes, global Position *restrict positions)
{
    local Element values[MAX_ITEMS];
    local ulong indices[MAX_ITEMS];
    ulong first = get_group_id(0) * chunk;
    const ulong end = min(first + chunk, len);
    Candidate best = {NAN, first};
#if WIDTH > 1
    for (ulong pack = first / WIDTH + ITEM; pack < end / WIDTH; pack += ITEMS) {
        const Lanes lanes = {compute_pack(ARGUMENTS, pack)};
        for (uint lane = 0; lane < WIDTH; lane++)
            if (!(best.value BEATS lanes.each[lane]))
                best = better(best, lanes.each[lane], pack * WIDTH + lane);
    }
    first = end - end % WIDTH;
#endif
    for (ulong i = first + ITEM; i < end; i += ITEMS)
        best = better(best, AT(compute, i), i);
    publish(best, values, indices, extremes, positions);
}

kernel void combine(uint count, global const Element *extremes, global const Position *positions,
                    global Element *extreme, global Position *position)
{
    local Element values[MAX_ITEMS];
    local ulong indices[MAX_ITEMS];
    Candidate best = {NAN, 0};
    for (uint i = ITEM; i < count; i += ITEMS)
        best = better(best, extremes[i], positions[i]);
    publish(best, values, indices, extreme, position);
}
