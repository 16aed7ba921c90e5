// What is made of sorted rows: groups, the top of those, and the levels of a trie.
//
// Some rows are marked with a 1, and the prefix sums of the marks are their `places` in the result.
// So a row is marked if the next row's place differs. Each kernel has one work-item for each row,
// unless it says otherwise.

// Marks the rows that differ from the one before in one of their first `width` columns.
kernel void mark_heads(uint rows, uint width, global const uint *ids, global ulong *marks) {
    uint row = get_global_id(0);
    if (row >= rows) return;
    uint is_head = row == 0;
    for (uint column = 0; column < width && !is_head; column++)
        is_head = ids[column * (ulong)rows + row] != ids[column * (ulong)rows + row - 1];
    marks[row] = is_head;
}

// Marks the rows that weigh from `least` to `most`.
kernel void mark_weights(uint rows, global const ulong *weights, ulong least, ulong most, global ulong *marks) {
    uint row = get_global_id(0);
    if (row < rows) marks[row] = weights[row] >= least && weights[row] <= most ? 1 : 0;
}

kernel void keep_marked(uint rows, uint width, global const ulong *places, global const uint *ids,
                        global const ulong *weights, uint new_rows, global uint *new_ids,
                        global ulong *new_weights) {
    uint row = get_global_id(0);
    if (row >= rows || places[row] == places[row + 1]) return;
    ulong place = places[row];
    for (uint column = 0; column < width; column++)
        new_ids[column * (ulong)new_rows + place] = ids[column * (ulong)rows + row];
    new_weights[place] = weights[row];
}

// The weight of each group, from the weight of the rows before it and that of all rows.
kernel void subtract_starts(uint rows, global const ulong *starts, ulong total, global ulong *weights) {
    uint row = get_global_id(0);
    if (row < rows) weights[row] = (row + 1 < rows ? starts[row + 1] : total) - starts[row];
}

// Writes one level of a trie. Unless it is the last, `next_places` are those in the next level.
kernel void write_level(uint rows, uint column, global const uint *ids, global const ulong *places,
                        uint is_last, global const ulong *next_places, uint values, uint offsets,
                        global uint *trie) {
    uint row = get_global_id(0);
    if (row >= rows) return;
    ulong place = places[row];
    if (place != places[row + 1]) {
        trie[values + place] = ids[column * (ulong)rows + row];
        if (!is_last) trie[offsets + place] = next_places[row];
    }
    if (!is_last && row == rows - 1) trie[offsets + places[rows]] = next_places[rows];
}

// Writes a trie's rank table from its keys, which follow that. One work-item for each pair of words.
kernel void write_rank_table(uint pairs, uint first_id, uint key_count, global uint *trie) {
    uint pair = get_global_id(0);
    if (pair >= pairs) return;
    global const uint *keys = trie + 2 * pairs;
    uint base = first_id + 32 * pair;
    uint before = lower_bound(keys, key_count, base);
    uint bits = 0;
    for (uint rank = before; rank < key_count && keys[rank] - base < 32; rank++)
        bits |= 1u << (keys[rank] - base);
    trie[2 * pair] = bits;
    trie[2 * pair + 1] = before;
}
