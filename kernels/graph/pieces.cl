// How the graph algorithms share edges among work-items, whatever the skew.
//
// The entries of a CSR matrix are cut at the start of each row, and at each multiple of PIECE. A *team* of
// work-items takes one such *piece*. The first piece of a node has that node's number. One that starts at
// the entry PIECE * block has the number node_count + block, and `owners` has the node of that entry.
//
// Kernels loop over their work, so they run on any number of whole teams.

#pragma OPENCL FP_CONTRACT OFF
#ifdef WIDE_NUMBERS
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif

#define NONE UINT_MAX
#define LANE ((uint)get_global_id(0) % TEAM)
#define GRAPH uint node_count, uint piece_count, global const uint *offsets, global const uint *targets, \
              global const uint *owners

#define FOR_EACH(at, count) for (uint at = get_global_id(0); at < (count); at += get_global_size(0))
#define FOR_TEAMS(at, count) for (uint at = get_global_id(0) / TEAM; at < (count); at += get_global_size(0) / TEAM)
#define FOR_ENTRIES(entry, piece) for (uint entry = piece.start + LANE; entry < piece.end; entry += TEAM)

// Reads a word that others change atomically meanwhile. OpenCL C 1.2 has no atomic load.
#ifdef ON_NVIDIA
#define peek(pointer) (*(pointer))
#define peek_wide(pointer) (*(pointer))
#else
#define peek(pointer) atomic_or(pointer, 0)
#define peek_wide(pointer) atom_add(pointer, 0)
#endif
#define Shared volatile global uint
#define SharedWide volatile global ulong

static void raise_flag(Shared *flag) {
    if (!peek(flag)) atomic_or(flag, 1);
}

typedef struct {
    uint node, start, end;
} Piece;

#define piece_at(number) find_piece(number, node_count, offsets, owners)
static Piece find_piece(uint number, uint node_count, global const uint *offsets, global const uint *owners) {
    Piece piece;
    piece.node = number < node_count ? number : owners[number - node_count];
    uint row_start = offsets[piece.node];
    piece.start = number < node_count ? row_start : (number - node_count) * PIECE;
    piece.end = min(offsets[piece.node + 1], (piece.start / PIECE + 1) * PIECE);
    // A block that starts with a row belongs to that row's first piece.
    if (number >= node_count && piece.start == row_start) piece.end = piece.start;
    return piece;
}

// The blocks of a node's later pieces.
#define FIRST_BLOCK(node) (offsets[node] / PIECE + 1)
#define END_BLOCK(node) max(FIRST_BLOCK(node), (offsets[(node) + 1] + PIECE - 1) / PIECE)

// The number of ascending ids that are less than this one.
static uint count_below(global const uint *ids, uint len, uint id) {
    uint count = 0;
    while (count < len) {
        uint middle = count + (len - count) / 2;
        if (ids[middle] < id) count = middle + 1;
        else len = middle;
    }
    return count;
}

static bool has_edge(global const uint *offsets, global const uint *targets, uint from, uint to) {
    uint entry = offsets[from] + count_below(targets + offsets[from], offsets[from + 1] - offsets[from], to);
    return entry < offsets[from + 1] && targets[entry] == to;
}

kernel void find_owners(uint node_count, uint block_count, global const uint *offsets, global uint *owners) {
    FOR_EACH(block, block_count) owners[block] = count_below(offsets, node_count, block * PIECE + 1) - 1;
}

// A *frontier* is the pieces that one round works on, while it lists those of the next. The two queues
// take turns. So do three lengths, of which each round clears the one that it does not use.
#define FRONTIER global uint *queues, Shared *lens, uint round
#define QUEUE(round) (queues + (round) % 2 * (size_t)piece_count)
#define QUEUE_LEN(round) lens[(round) % 3]
#define START_ROUND if (get_global_id(0) == 0) QUEUE_LEN(round + 2) = 0

// Adds a node's pieces to the next round. No round may add a node twice.
#define enqueue(node) list_pieces(node, node_count, offsets, QUEUE(round + 1), &QUEUE_LEN(round + 1))
static void list_pieces(uint node, uint node_count, global const uint *offsets, global uint *queue, Shared *len) {
    uint first = FIRST_BLOCK(node), end = END_BLOCK(node);
    queue += atomic_add(len, 1 + end - first);
    *queue++ = node;
    for (uint block = first; block < end; block++) *queue++ = node_count + block;
}
