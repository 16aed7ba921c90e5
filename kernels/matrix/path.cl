// How the work on a sparse matrix is shared out, however uneven its rows are.
//
// Walking the matrix takes one step for each entry and one more to end each row, so row r starts
// at step starts[r] + r. Every worker takes equally many steps. marks[m] is the number of rows
// that have ended before step m * STRIDE, and the last mark is the number of all rows.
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
