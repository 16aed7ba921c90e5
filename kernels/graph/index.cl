// Searches and builds the graph of a vector index. `tensor/src/index` is the twin, and gives the same graph and the
// same results. A group of INDEX_DEGREE work-items takes one search, so that each has one neighbour.
#include "pieces.cl"
#include "sorting.cl"

#define ITEM ((uint)get_local_id(0))
#define IN_GROUPS __attribute__((reqd_work_group_size(INDEX_DEGREE, 1, 1)))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define INLINE static inline __attribute__((always_inline))
// A code is `chunks` times 16 bytes.
#define CODES global const int4 *codes, uint chunks, global const float2 *terms

// A *key* has a distance above a node, so that their order is that of the distances. Two flags are below the node.
#define EXPANDED 1
#define ADMITTED 2
#define NO_KEY ULONG_MAX
#define node_of(key) ((uint)(key) >> 2)

INLINE ulong key_of(float distance, uint node) {
    uint bits = as_uint(distance);
    return upsample(bits >> 31 ? ~bits : bits | 1u << 31, node << 2);
}

INLINE float distance_of(ulong key) {
    uint ordered = key >> 32;
    return as_float(ordered >> 31 ? ordered ^ 1u << 31 : ~ordered);
}

// Adds the products of four shorts and four bytes.
INLINE int add_products(int sum, int low, int high, int bytes) {
#ifdef ON_NVIDIA
    asm("dp2a.lo.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(low), "r"(bytes));
    asm("dp2a.hi.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(high), "r"(bytes));
    return sum;
#else
    int4 products = convert_int4(as_short4((int2)(low, high))) * convert_int4(as_char4(bytes));
    return sum + products.x + products.y + products.z + products.w;
#endif
}

// `own` is the query's scale, its squared length, and the weight of squared lengths.
INLINE float distance_to(CODES, local const int4 *query, float3 own, uint node) {
    global const int4 *code = codes + (size_t)node * chunks;
    float2 other = terms[node];
    int sum = 0;
#ifdef ON_NVIDIA
#pragma unroll 8
#endif
    for (uint chunk = 0; chunk < chunks; chunk++) {
        int4 bytes = code[chunk], low = query[2 * chunk], high = query[2 * chunk + 1];
        sum = add_products(add_products(sum, low.x, low.y, bytes.x), low.z, low.w, bytes.y);
        sum = add_products(add_products(sum, high.x, high.y, bytes.z), high.z, high.w, bytes.w);
    }
    return own.z * (own.y + other.y) - 2 * (sum * own.x * other.x);
}

// Makes a node the query. A barrier must follow.
INLINE float3 aim_at(CODES, local int4 *query, uint node) {
    global const char8 *code = (global const char8 *)(codes + (size_t)node * chunks);
    for (uint at = ITEM; at < 2 * chunks; at += INDEX_DEGREE) query[at] = as_int4(convert_short8(code[at]));
    return (float3)(terms[node], 1);
}

#define VISITED_SLOTS 1024

// The words in here only grow, so nobody needs to clear them between two barriers.
typedef struct {
    ulong fresh[INDEX_DEGREE];
    // A node that is forgotten here is only scored again.
    uint visited[VISITED_SLOTS];
    uint fresh_count, admitted_count, nearest_open;
} Beam;

typedef struct {
    local ulong *keys;
    // The length is 0 if the search was given up.
    uint len, expanded_count;
} Found;

// Best-first search among the `linked` nodes. It keeps a sorted list of all keys up to the last of `width` admitted
// ones. Each step merges its fresh keys and the list into the other half of `lists`. `trail` gets the last expanded keys.
INLINE Found search_graph(CODES, global const uint *neighbours, uint linked, global const uint *members, uint width,
                          uint max_steps, local const int4 *query, float3 own, local Beam *beam, local ulong *lists,
                          uint capacity, global ulong *trail) {
    for (uint slot = ITEM; slot < VISITED_SLOTS; slot += INDEX_DEGREE) beam->visited[slot] = NONE;
    if (ITEM == 0) beam->fresh_count = beam->admitted_count = beam->nearest_open = 0;
    BARRIER;
    const uint entry_steps = ENTRY_NODES / INDEX_DEGREE, entry_gap = linked / ENTRY_NODES + 1;
    Found found = {lists, 0, 0};
    uint step = 0, open = NONE, fresh_seen = 0, admitted_seen = 0, admitted = 0;
    bool goes_on, has_failed = false;
    do {
        local const ulong *list = found.keys;
        uint node = (step * INDEX_DEGREE + ITEM) * entry_gap;
        if (step >= entry_steps) {
            node = neighbours[(size_t)node_of(list[open]) * INDEX_DEGREE + ITEM];
            if (trail && ITEM == 0) trail[found.expanded_count % MAX_CANDIDATES] = list[open];
            found.expanded_count++;
        }
        ulong key = NO_KEY;
        uint place = 0;
        if (node < linked && atomic_xchg(beam->visited + node % VISITED_SLOTS, node) != node) {
            uint flag = !members || members[node / 32] >> node % 32 & 1 ? ADMITTED : 0;
            key = key_of(distance_to(codes, chunks, terms, query, own, node), node) | flag;
            if (admitted == width && key > list[found.len - 1]) key = NO_KEY;
        }
        if (key != NO_KEY) {
            for (uint end = found.len; place < end;) {
                uint middle = (place + end) / 2;
                if (list[middle] < key) place = middle + 1;
                else end = middle;
            }
            if (place < found.len && node_of(list[place]) == node) key = NO_KEY;
        }
        if (key != NO_KEY) {
            beam->fresh[atomic_inc(&beam->fresh_count) - fresh_seen] = key;
            if (key & ADMITTED) atomic_inc(&beam->admitted_count);
        }
        BARRIER;

        uint fresh = beam->fresh_count - fresh_seen, nearest = 0xffff;
        fresh_seen += fresh;
        admitted += beam->admitted_count - admitted_seen;
        admitted_seen = beam->admitted_count;
        local ulong *merged = lists + (step + 1) % 2 * capacity;
        for (uint at = ITEM; at < found.len; at += INDEX_DEGREE) {
            ulong old = list[at] | (step >= entry_steps && at == open ? EXPANDED : 0);
            uint to = at;
            for (uint i = 0; i < fresh; i++) to += beam->fresh[i] < old;
            merged[to] = old;
            if (!(old & EXPANDED)) nearest = min(nearest, to);
        }
        if (key != NO_KEY) {
            for (uint i = 0; i < fresh; i++) place += beam->fresh[i] < key;
            merged[place] = key;
            nearest = min(nearest, place);
        }
        step++;
        atomic_max(&beam->nearest_open, step << 16 | (0xffff - nearest));
        BARRIER;

        found.keys = merged;
        found.len += fresh;
        while (admitted > width || (admitted == width && !(merged[found.len - 1] & ADMITTED)))
            admitted -= merged[--found.len] & ADMITTED ? 1 : 0;
        open = 0xffff - (beam->nearest_open & 0xffff);
        has_failed = found.len + INDEX_DEGREE > capacity || step >= max_steps;
        goes_on = !has_failed && (step < entry_steps || open < found.len);
    } while (goes_on);
    if (has_failed || (members && admitted < width)) found.len = 0;
    return found;
}

// One group for each query. A result has the node in its low half, without flags.
kernel IN_GROUPS void search(CODES, global const uint *neighbours, uint node_count, global const uint *members,
                             uint width, uint max_steps, global const int4 *queries, global const float *query_terms,
                             uint result_count, global ulong *results, local int4 *query, local ulong *lists,
                             uint capacity) {
    local Beam beam;
    size_t own = get_group_id(0);
    for (uint at = ITEM; at < 2 * chunks; at += INDEX_DEGREE) query[at] = queries[own * 2 * chunks + at];
    Found found = search_graph(codes, chunks, terms, neighbours, node_count, members, width, max_steps, query,
                               vload3(own, query_terms), &beam, lists, capacity, 0);
    results += own * result_count;
    for (uint at = 0, count = 0; ITEM == 0 && count < result_count; at++) {
        ulong key = found.len > 0 ? found.keys[at] : NO_KEY;
        if (key & ADMITTED) results[count++] = key == NO_KEY ? NO_KEY : upsample((uint)(key >> 32), node_of(key));
    }
}

// The candidates of new nodes: one group for each, from `linked` on.
kernel IN_GROUPS void search_candidates(CODES, global const uint *neighbours, uint linked, global ulong *candidates,
                                        global uint *counts, Shared *has_failed, local int4 *query) {
    local Beam beam;
    local ulong lists[2 * (INSERTION_BEAM + INDEX_DEGREE)];
    size_t own = get_group_id(0);
    float3 terms_of_own = aim_at(codes, chunks, terms, query, linked + own);
    Found found = search_graph(codes, chunks, terms, neighbours, linked, 0, INSERTION_BEAM, 0xffff, query, terms_of_own,
                               &beam, lists, INSERTION_BEAM + INDEX_DEGREE, candidates + own * MAX_CANDIDATES);
    if (ITEM == 0) counts[own] = min(found.expanded_count, (uint)MAX_CANDIDATES);
    if (ITEM == 0 && linked > 0 && found.len == 0) raise_flag(has_failed);
}

typedef struct {
    ulong given[MAX_CANDIDATES], sorted[MAX_CANDIDATES];
    uint spares[INDEX_DEGREE];
    // The candidate's position, above the worst that a kept one says of it: 1 for a spare, and 2 for one to drop.
    uint verdict;
} Pruning;

// Sorts the given keys, and returns this item's neighbour. They are pruned only if `prunes`. It starts with a barrier.
INLINE uint choose_neighbour(CODES, local Pruning *state, uint count, bool prunes, local int4 *query) {
    if (ITEM == 0) state->verdict = 0;
    BARRIER;
    for (uint at = ITEM; at < count; at += INDEX_DEGREE) {
        uint rank = 0;
        for (uint other = 0; other < count; other++) rank += state->given[other] < state->given[at];
        state->sorted[rank] = state->given[at];
    }
    BARRIER;
    uint kept = !prunes && ITEM < count ? node_of(state->sorted[ITEM]) : NONE, spare = NONE;
    uint kept_count = 0, spare_count = 0;
    for (uint at = 0; prunes && at < count && kept_count < INDEX_DEGREE; at++) {
        ulong key = state->sorted[at];
        float3 own = aim_at(codes, chunks, terms, query, node_of(key));
        BARRIER;
        uint verdict = 0;
        if (ITEM < kept_count) {
            float distance = distance_to(codes, chunks, terms, query, own, kept);
            verdict = PRUNING_FACTOR * distance < distance_of(key) ? 2 : distance <= distance_of(key);
        }
        atomic_max(&state->verdict, at << 2 | verdict);
        BARRIER;
        verdict = state->verdict & 3;
        if (verdict == 0 && ITEM == kept_count++) kept = node_of(key);
        if (verdict == 1 && ITEM == spare_count++) spare = node_of(key);
    }
    state->spares[ITEM] = spare;
    BARRIER;
    return prunes && ITEM >= kept_count && ITEM < PRUNED_DEGREE ? state->spares[ITEM - kept_count] : kept;
}

// Gives new nodes their neighbours, and lists the edges back as a table. A missing neighbour is `linked` there.
kernel IN_GROUPS void link_forward(CODES, global uint *neighbours, uint linked, global const ulong *candidates,
                                   global const uint *counts, global uint *back_edges, local int4 *query) {
    local Pruning state;
    size_t own = get_group_id(0);
    for (uint at = ITEM; at < counts[own]; at += INDEX_DEGREE) state.given[at] = candidates[own * MAX_CANDIDATES + at];
    uint neighbour = choose_neighbour(codes, chunks, terms, &state, counts[own], true, query);
    neighbours[(linked + own) * INDEX_DEGREE + ITEM] = neighbour;
    back_edges[get_global_id(0)] = min(neighbour, linked);
    back_edges[get_global_size(0) + get_global_id(0)] = linked + own;
}

// One group for each of the sorted edges back. That of the first to each node adds all of them.
kernel IN_GROUPS void link_back(CODES, global uint *neighbours, uint linked, global const uint *back_edges,
                                local int4 *query) {
    local Pruning state;
    uint len = get_num_groups(0), first = get_group_id(0), node = back_edges[first];
    if (node == linked || (first > 0 && back_edges[first - 1] == node)) return;
    global uint *list = neighbours + (size_t)node * INDEX_DEGREE;
    uint old_count = 0;
    for (uint at = 0; at < INDEX_DEGREE; at++) old_count += list[at] != NONE;
    uint count = old_count + count_below(back_edges + first, min(len - first, (uint)MAX_CANDIDATES - INDEX_DEGREE), node + 1);

    float3 own = aim_at(codes, chunks, terms, query, node);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    bool prunes = count > INDEX_DEGREE;
    for (uint at = ITEM; at < count; at += INDEX_DEGREE) {
        uint other = at < old_count ? list[at] : back_edges[len + first + at - old_count];
        state.given[at] = key_of(prunes ? distance_to(codes, chunks, terms, query, own, other) : 0, other);
    }
    list[ITEM] = choose_neighbour(codes, chunks, terms, &state, count, prunes, query);
}
