// How the rows of a matrix are stored: as Real numbers, or packed into words as F16, BF16 or I8, whichever
// is defined. `tensor/src/buffer/narrow.rs` has the layout. With WIDE, a row starts at a multiple of four numbers.
#ifndef STORED_CL
#define STORED_CL
#include "real.cl"

#if defined(F16)
#define Stored uint
#define pitch_of(width) (((width) + 1) / 2)
#define stored_one(row, at) vload_half(at, (global const half *)(row))
#define stored_four(row, quad) vloada_half4(quad, (global const half *)(row))
#elif defined(BF16)
#define Stored uint
#define pitch_of(width) (((width) + 1) / 2)
#define stored_one(row, at) as_float((uint)((global const ushort *)(row))[at] << 16)
#define stored_four(row, quad) as_float4(convert_uint4(((global const ushort4 *)(row))[quad]) << 16)
#elif defined(I8)
#define Stored uint
#define pitch_of(width) (1 + ((width) + 3) / 4)
#define stored_one(row, at) (as_float((row)[0]) * ((global const char *)((row) + 1))[at])
#define stored_four(row, quad) (as_float((row)[0]) * convert_float4(((global const char4 *)((row) + 1))[quad]))
#else
#define Stored Real
#define pitch_of(width) (width)
#define stored_one(row, at) (row)[at]
#define stored_four(row, quad) ((global const Real4 *)(row))[quad]
#endif

#ifdef WIDE
#define stored_pack stored_four
#else
#define stored_pack stored_one
#endif

#endif
