// Lookups in a relation's trie. The structs are those of the host's `descriptor.rs`.

#define MAX_KEYS 3
#define MAX_LOOKUPS 6
#define MAX_FACTORS 6
#define MAX_COLUMNS 16

// Where one level lies among a trie's words.
typedef struct {
    uint values, len, offsets;
} Level;

// A trie, and the columns of a batch that a lookup descends it by. Its words start with the rank
// table: for each 32 ids from `first_id` on, their bits and the number of keys before them.
typedef struct {
    uint rank_len, first_id, key_count;
    uint keys[MAX_KEYS];
    Level levels[MAX_KEYS + 1];
} Lookup;

// A sorted list of ids.
typedef struct {
    global const uint *ids;
    uint len;
} List;

// The position of the first id that is `id` or more.
static uint lower_bound(global const uint *ids, uint len, uint id) {
    uint start = 0;
    while (len > 0) {
        uint middle = len / 2;
        bool is_before = ids[start + middle] < id;
        start += is_before ? middle + 1 : 0;
        len = is_before ? len - middle - 1 : middle;
    }
    return start;
}

// The position of `id`, or UINT_MAX.
static uint find(global const uint *ids, uint len, uint id) {
    uint position = lower_bound(ids, len, id);
    return position < len && ids[position] == id ? position : UINT_MAX;
}

// The position of `id` among the trie's keys, or UINT_MAX.
static uint rank_of(global const uint *trie, constant Lookup *lookup, uint id) {
    if (lookup->rank_len == 0)
        return find(trie + lookup->levels[0].values, lookup->levels[0].len, id);
    uint bit = id - lookup->first_id;
    if (bit / 32 >= lookup->rank_len) return UINT_MAX;
    uint bits = trie[2 * (bit / 32)];
    uint mask = 1u << (bit % 32);
    return bits & mask ? trie[2 * (bit / 32) + 1] + popcount(bits & (mask - 1)) : UINT_MAX;
}

// The ids that follow a row's keys. The row's columns lie `stride` apart.
static List list_of(global const uint *trie, constant Lookup *lookup, global const uint *row, ulong stride) {
    List list = {trie, 0};
    uint start = 0;
    uint len = lookup->levels[0].len;
    for (uint level = 0; level < lookup->key_count; level++) {
        uint id = row[lookup->keys[level] * stride];
        uint position = level == 0 ? rank_of(trie, lookup, id)
                                   : find(trie + lookup->levels[level].values + start, len, id);
        if (position == UINT_MAX) return list;
        global const uint *offsets = trie + lookup->levels[level].offsets + start + position;
        start = offsets[0];
        len = offsets[1] - start;
    }
    list.ids = trie + lookup->levels[lookup->key_count].values + start;
    list.len = len;
    return list;
}
