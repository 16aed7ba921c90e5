// Merge-path load balancing (Merrill and Garland), which suits rows of any skew.
//
// Walking a CSR matrix takes one step for each entry and one more to end each row, so row r starts
// at step offsets[r] + r. Every worker takes equally many steps. A mark stands at every STRIDE
// steps, and path[m] is the number of rows that have ended before mark m.
#ifndef PATH_CL
#define PATH_CL

#define STRIDE 256

// The first entry at or after a mark.
inline uint entry_at(uint mark, uint row, uint steps)
{
    return (uint)min((ulong)mark * STRIDE, (ulong)steps) - row;
}

inline uint last_mark(uint steps)
{
    return (steps - 1) / STRIDE + 1;
}

#endif
