// Merge-based SpMV and SpMM, and reductions of a sparse matrix's rows.
//
// GREATEST or LEAST combines a row's terms by that extreme, not by their sum. An empty row gives 0.
// With ENTRIES_ALONE, the terms are the entries themselves. A worker that stops inside a row leaves
// a carry. add_carries adds those in order, so results have the same bits on every run.
#include "real.cl"
#include "path.cl"

#if defined(GREATEST)
#define IDENTITY (-INFINITY)
#define combine(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#elif defined(LEAST)
#define IDENTITY INFINITY
#define combine(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
#else
#define IDENTITY 0
#define combine(a, b) ((a) + (b))
#endif
#define is_blank(row) (IDENTITY != 0 && offsets[row] == offsets[(row) + 1])

// The marks of one group, and the steps of one work-item. An odd number of those spreads the items
// over the banks of local memory.
#define MARKS 7
#define TILE (MARKS * STRIDE)
#define STEPS (TILE / GROUP)

// An entry's term. Entries are read once, so they should not push x out of the cache.
inline Real term_at(uint at, global const uint *columns, global const Real *entries, global const Real *x)
{
#if defined(ENTRIES_ALONE)
    return entries[at];
#elif defined(ON_NVIDIA) && !defined(DOUBLES)
    uint column;
    float entry;
    asm("ld.global.cs.u32 %0, [%1];" : "=r"(column) : "l"(columns + at));
    asm("ld.global.cs.f32 %0, [%1];" : "=f"(entry) : "l"(entries + at));
    return entry * x[column];
#else
    return entries[at] * x[columns[at]];
#endif
}

// What the items before `until` have left of the tile's row.
inline Real left_over(local const Real *rests, local const ushort *ends, uint row, uint until)
{
    Real total = IDENTITY;
    for (uint item = row ? (ends[row - 1] + row) / STEPS : 0; item < until; item++)
        total = combine(total, rests[item]);
    return total;
}

// One group for each MARKS marks.
kernel IN_GROUPS void multiply_vector(global Real *out, global Real *carries,
                                      global const uint *path, global const uint *offsets,
                                      global const uint *columns, global const Real *entries,
                                      global const Real *x, uint steps)
{
    local Real terms[TILE], rests[GROUP];
    local ushort ends[TILE];
    const uint mark = get_group_id(0) * MARKS, next = min(mark + MARKS, last_mark(steps));
    const uint first_row = path[mark], rows = path[next] - first_row;
    const uint first = entry_at(mark, first_row, steps);
    const uint count = entry_at(next, first_row + rows, steps) - first;

    if (count > 0) {
        // Without a branch among them, all loads are under way at once.
        Real term[STEPS];
        UNROLL for (uint i = 0; i < STEPS; i++)
            term[i] = term_at(first + min(i * GROUP + ITEM, count - 1), columns, entries, x);
        UNROLL for (uint i = 0; i < STEPS; i++)
            terms[i * GROUP + ITEM] = term[i];
    }
    for (uint row = ITEM; row < rows; row += GROUP)
        ends[row] = offsets[first_row + row + 1] - first;
    BARRIER;

    uint row = 0;
    for (uint high = rows; row < high;) {
        const uint middle = (row + high) / 2;
        if (ends[middle] + middle < ITEM * STEPS)
            row = middle + 1;
        else
            high = middle;
    }
    const uint own_row = row;
    uint entry = ITEM * STEPS - row, end = row < rows ? ends[row] : UINT_MAX;
    Real total = IDENTITY, own_total = IDENTITY;
    UNROLL for (uint i = 0; i < STEPS; i++) {
        if (entry == end) {
            if (row == own_row)
                own_total = total;
            else
                out[first_row + row] = is_blank(first_row + row) ? 0 : total;
            total = IDENTITY;
            end = ++row < rows ? ends[row] : UINT_MAX;
        } else if (entry < count) {
            total = combine(total, terms[entry]);
            entry++;
        }
    }
    rests[ITEM] = total;
    BARRIER;

    if (row > own_row) {
        const Real earlier = left_over(rests, ends, own_row, ITEM);
        out[first_row + own_row] = is_blank(first_row + own_row) ? 0 : combine(earlier, own_total);
    }
    if (ITEM == GROUP - 1)
        carries[get_group_id(0)] = left_over(rests, ends, rows, GROUP);
}

// One work-item for each mark and each of the `packs` in a row of x.
kernel void multiply_dense(global Real *out, global Real *carries, global const uint *path,
                           global const uint *offsets, global const uint *columns,
                           global const Real *entries, global const Real *x, uint steps,
                           uint packs)
{
    if (get_global_id(0) / packs >= last_mark(steps))
        return;
    const uint mark = get_global_id(0) / packs, lane = get_global_id(0) % packs;
    const uint last_row = path[mark + 1], last = entry_at(mark + 1, last_row, steps);
    global const Pack *from = (global const Pack *)x + lane;
    for (uint row = path[mark], entry = entry_at(mark, row, steps);; row++) {
        Pack total = IDENTITY;
        UNROLL_BY_8 for (const uint end = row < last_row ? offsets[row + 1] : last; entry < end; entry++) {
            const Pack term = entries[entry] * from[(size_t)columns[entry] * packs];
            total = combine(total, term);
        }
        if (row == last_row) {
            ((global Pack *)carries)[get_global_id(0)] = total;
            return;
        }
        ((global Pack *)out)[(size_t)row * packs + lane] = is_blank(row) ? (Pack)0 : total;
    }
}

// One work-item for each worker, which took `span` marks, and each column of the result.
kernel void add_carries(global Real *out, global const Real *carries, global const uint *path,
                        global const uint *offsets, uint steps, uint span, uint width)
{
    if (get_global_id(0) / width * span >= last_mark(steps))
        return;
    const uint worker = get_global_id(0) / width, column = get_global_id(0) % width;
    const uint row = path[worker * span];
    if (row == path[min((worker + 1) * span, last_mark(steps))])
        return;
    uint earlier = (offsets[row] + row) / (span * STRIDE);
    if (earlier == worker)
        return;
    Real total = IDENTITY;
    UNROLL_BY_8 for (; earlier < worker; earlier++) {
        const Real carry = carries[(size_t)earlier * width + column];
        total = combine(total, carry);
    }
    global Real *index = out + (size_t)row * width + column;
    *index = combine(total, *index);
}
