// The bit matrices of a fixed point. `relation/src/fixpoint/bits.rs` has the terms.
//
// Within a round, `seen` is only read. New bits gather in `pending`, and whoever sets the first of a
// word lists its address. `take_words` then moves them over. The order of that list differs from run
// to run, but the set of its words does not.

// Stands for the variable that the last step binds, in place of a column of its batch.
#define CANDIDATE UINT_MAX

// The host's `descriptor.rs` has the same struct.
typedef struct {
    uint key_count, row_words, is_packed;
    uint key_lens[MAX_COLUMNS];
    // The columns of the keys, and then that of a number, or those of a place and a word.
    uint columns[MAX_COLUMNS];
} Marking;

// `tally` is the length of `list`. Without `has_seen`, every bit counts as new.
#define MATRIX constant Marking *marking, uint has_seen, global const uint *seen, \
               volatile global uint *pending, global uint *list, volatile global uint *tally

static uint marked_id(constant Marking *marking, uint index, global const uint *ids, ulong stride, uint candidate) {
    uint column = marking->columns[index];
    return column == CANDIDATE ? candidate : ids[column * stride];
}

static void mark(MATRIX, global const uint *ids, ulong stride, uint candidate) {
    uint row = 0;
    for (uint key = 0; key < marking->key_count; key++)
        row = row * marking->key_lens[key] + marked_id(marking, key, ids, stride, candidate);
    uint place = marked_id(marking, marking->key_count, ids, stride, candidate);
    uint word = marking->is_packed ? marked_id(marking, marking->key_count + 1, ids, stride, candidate)
                                   : 1u << (place % 32);
    uint address = row * marking->row_words + (marking->is_packed ? place : place / 32);
    if (has_seen) word &= ~seen[address];
    if (word != 0 && atomic_or(pending + address, word) == 0) list[atomic_inc(tally)] = address;
}

// Marks the rows of a batch that do not weigh 0. One work-item for each row.
kernel void mark_rows(MATRIX, uint rows, global const uint *batch, global const ulong *weights) {
    uint row = get_global_id(0);
    if (row < rows && weights[row] != 0) mark(marking, has_seen, seen, pending, list, tally, batch + row, rows, 0);
}

// Marks the matches of each chunk, so that the last step of a plan writes no rows.
kernel void mark_chunks(STEP, global const ulong *starts, uint chunk_len, ulong first_chunk, uint chunk_count,
                        MATRIX) {
    LOCATE_CHUNK
    for (uint position = start; position < end; position++) {
        uint id = shortest.ids[position];
        EVALUATE
        if (weight != 0) mark(marking, has_seen, seen, pending, list, tally, ids, rows, id);
    }
}

// Writes the listed words as a packed table, with the number of bits in each. One work-item for each.
kernel void take_words(constant Marking *marking, global uint *seen, global uint *pending,
                       global const uint *list, uint rows, global uint *table, global ulong *counts) {
    uint item = get_global_id(0);
    if (item >= rows) return;
    uint address = list[item];
    uint word = pending[address];
    pending[address] = 0;
    seen[address] |= word;

    table[marking->key_count * (ulong)rows + item] = address % marking->row_words;
    table[(marking->key_count + 1) * (ulong)rows + item] = word;
    uint row = address / marking->row_words;
    for (uint key = marking->key_count; key-- > 0;) {
        table[key * (ulong)rows + item] = row % marking->key_lens[key];
        row /= marking->key_lens[key];
    }
    counts[item] = popcount(word);
}

// The number of bits in each word of a packed table. One work-item for each row.
kernel void count_bits(uint rows, uint key_count, global const uint *table, global ulong *counts) {
    uint row = get_global_id(0);
    if (row < rows) counts[row] = popcount(table[(key_count + 1) * (ulong)rows + row]);
}

// Writes a plain row for each bit of a packed table. One work-item for each word.
kernel void unpack_words(uint rows, uint key_count, uint packed, global const uint *table,
                         global const ulong *offsets, uint new_rows, global uint *new_ids) {
    uint row = get_global_id(0);
    if (row >= rows) return;
    uint first = 32 * table[key_count * (ulong)rows + row];
    ulong new_row = offsets[row];
    for (uint word = table[(key_count + 1) * (ulong)rows + row]; word != 0; word &= word - 1) {
        for (uint key = 0; key < key_count; key++)
            new_ids[(key + (key >= packed)) * (ulong)new_rows + new_row] = table[key * (ulong)rows + row];
        new_ids[packed * (ulong)new_rows + new_row++] = first + popcount(~word & (word - 1));
    }
}
