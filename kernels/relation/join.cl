// One step of a generic join, as count, scan and write.
//
// Each row's candidates are its shortest list. They are cut into chunks of equal length, and a
// work-item takes one chunk, so the work is balanced by entries whatever the skew. `starts` has each
// row's first chunk, and then the number of chunks. A batch's columns lie one after another.
// Weights saturate.

#include "sorting.cl"

// A weight for each key: that of a message, or else the length of the key's list.
typedef struct {
    Lookup trie;
    uint has_message, least;
} Factor;

typedef struct {
    // The sources come first among the lookups, and the exclusions after them.
    uint source_count, lookup_count, factor_count, not_equal_count, carried_count;
    uint not_equal[MAX_COLUMNS];
    uint carried[MAX_COLUMNS];
    Lookup lookups[MAX_LOOKUPS];
    Factor factors[MAX_FACTORS];
} Step;

// OpenCL has no arrays of buffers. Each use of these is written out, so lists stay in registers.
#define EACH(F) F(0) F(1) F(2) F(3) F(4) F(5)
#define BUFFERS(i) global const uint *trie##i, global const uint *factor##i, global const ulong *message##i,
#define STEP EACH(BUFFERS) constant Step *step, global const uint *batch, ulong batch_start, uint rows

#define LOCATE(i)                                                                              \
    List list##i = {trie##i, 0};                                                               \
    if (i < step->lookup_count) list##i = list_of(trie##i, &step->lookups[i], ids, rows);      \
    if (i == 0 || (i < step->source_count && list##i.len < shortest.len)) {                    \
        shortest = list##i;                                                                    \
        source = i;                                                                            \
    }

// Declares the row's `ids`, its lists, the `shortest` of them, and that one's `source`.
#define LOCATE_ROW                                                                             \
    global const uint *ids = batch + batch_start + row;                                        \
    List shortest;                                                                             \
    uint source = 0;                                                                           \
    EACH(LOCATE)

#define TEST(i)                                                                                \
    if (weight != 0 && i < step->lookup_count && i != source &&                                \
        is_listed(trie##i, &step->lookups[i], &list##i, id) != (i < step->source_count))       \
        weight = 0;

#define WEIGH(i)                                                                               \
    if (weight != 0 && i < step->factor_count)                                                 \
        weight = times(weight, factor_of(factor##i, message##i, &step->factors[i], id));

// Declares the `weight` of the candidate `id`, which is 0 if it is no match.
#define EVALUATE                                                                               \
    ulong weight = is_unequal(step, ids, rows, id);                                            \
    EACH(TEST)                                                                                 \
    EACH(WEIGH)

// Declares the row of this work-item's chunk, its lists, and the chunk's `start` and `end`.
#define LOCATE_CHUNK                                                                           \
    uint item = get_global_id(0);                                                              \
    if (item >= chunk_count) return;                                                           \
    uint row = row_of(starts, rows, first_chunk + item);                                       \
    LOCATE_ROW                                                                                 \
    uint start = (first_chunk + item - starts[row]) * chunk_len;                               \
    uint end = min(start + chunk_len, shortest.len);

static ulong times(ulong a, ulong b) {
    if ((a | b) >> 32 == 0) return a * b;
    return mul_hi(a, b) != 0 ? ULONG_MAX : a * b;
}

static uint row_of(global const ulong *starts, uint rows, ulong chunk) {
    uint row = 0;
    for (uint len = rows; len > 1; len -= len / 2)
        row += starts[row + len / 2] <= chunk ? len / 2 : 0;
    return row;
}

// Candidates ascend, so the list is cut to what a later one can still be in.
static bool is_listed(global const uint *trie, constant Lookup *lookup, List *list, uint id) {
    if (lookup->key_count == 0) return rank_of(trie, lookup, id) != UINT_MAX;
    uint skipped = lower_bound(list->ids, list->len, id);
    list->ids += skipped;
    list->len -= skipped;
    return list->len > 0 && list->ids[0] == id;
}

static bool is_unequal(constant Step *step, global const uint *ids, ulong stride, uint id) {
    for (uint i = 0; i < step->not_equal_count; i++)
        if (ids[step->not_equal[i] * stride] == id) return false;
    return true;
}

static ulong factor_of(global const uint *trie, global const ulong *message, constant Factor *factor, uint id) {
    uint rank = rank_of(trie, &factor->trie, id);
    if (rank == UINT_MAX) return factor->least;
    global const uint *offsets = trie + factor->trie.levels[0].offsets + rank;
    return max(factor->has_message ? message[rank] : (ulong)(offsets[1] - offsets[0]), (ulong)factor->least);
}

// The chunks of each row. One work-item for each row.
kernel void measure(STEP, global const ulong *weights, uint chunk_len, global ulong *chunks) {
    uint row = get_global_id(0);
    if (row >= rows) return;
    ulong count = 0;
    if (weights[row] != 0) {
        LOCATE_ROW
        count = ((ulong)shortest.len + chunk_len - 1) / chunk_len;
    }
    chunks[row] = count;
}

// Counts a step of one lookup and no factor: its list's length, less the ids that must differ.
// One work-item for each row.
kernel void count_lists(STEP, global ulong *counts) {
    uint row = get_global_id(0);
    if (row >= rows) return;
    global const uint *ids = batch + batch_start + row;
    List list = list_of(trie0, &step->lookups[0], ids, rows);
    uint count = list.len;
    for (uint i = 0; i < step->not_equal_count; i++) {
        uint id = ids[step->not_equal[i] * (ulong)rows];
        bool is_new = true;
        for (uint earlier = 0; earlier < i; earlier++)
            is_new &= ids[step->not_equal[earlier] * (ulong)rows] != id;
        count -= is_new && find(list.ids, list.len, id) != UINT_MAX;
    }
    counts[row] = count;
}

// The matches of each chunk, or with `is_weighted` the sum of their weights. Those sums are only
// added up by row, so there a row's chunks take its candidates in turn. Neighbouring work-items then
// read neighbouring ids, and their searches take nearly the same path.
kernel void count_chunks(STEP, global const ulong *starts, uint chunk_len, ulong first_chunk,
                         uint chunk_count, uint is_weighted, global ulong *sums) {
    LOCATE_CHUNK
    uint stride = 1;
    if (is_weighted) {
        start /= chunk_len;
        end = shortest.len;
        stride = starts[row + 1] - starts[row];
    }
    ulong sum = 0;
    for (uint position = start; position < end; position += stride) {
        uint id = shortest.ids[position];
        EVALUATE
        sum = plus(sum, is_weighted ? weight : weight != 0);
    }
    sums[item] = sum;
}

// Adds the sums of its chunks to each row's count. One work-item for each row.
kernel void fold_chunks(uint rows, global const ulong *starts, ulong first_chunk, uint chunk_count,
                        global const ulong *sums, global ulong *counts) {
    uint row = get_global_id(0);
    if (row >= rows) return;
    ulong end = min(starts[row + 1], first_chunk + chunk_count);
    ulong count = counts[row];
    for (ulong chunk = max(starts[row], first_chunk); chunk < end; chunk++)
        count = plus(count, sums[chunk - first_chunk]);
    counts[row] = count;
}

// One work-item for each row.
kernel void multiply(uint rows, global const ulong *counts, ulong least, global ulong *weights) {
    uint row = get_global_id(0);
    if (row < rows) weights[row] = times(weights[row], max(counts[row], least));
}

// Writes each chunk's matches as new rows, from its offset on.
kernel void write_chunks(STEP, global const ulong *starts, uint chunk_len, ulong first_chunk,
                         uint chunk_count, global const ulong *weights, global const ulong *offsets,
                         uint new_rows, global uint *new_batch, global ulong *new_weights) {
    if (get_global_id(0) < chunk_count && offsets[get_global_id(0)] == offsets[get_global_id(0) + 1]) return;
    LOCATE_CHUNK
    ulong new_row = offsets[item];
    for (uint position = start; position < end; position++) {
        uint id = shortest.ids[position];
        EVALUATE
        if (weight == 0) continue;
        for (uint column = 0; column < step->carried_count; column++)
            new_batch[column * (ulong)new_rows + new_row] = ids[step->carried[column] * (ulong)rows];
        new_batch[step->carried_count * (ulong)new_rows + new_row] = id;
        new_weights[new_row++] = times(weight, weights[row]);
    }
}

#include "bits.cl"
