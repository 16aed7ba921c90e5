// The number types of the matrix kernels. DOUBLES picks f64. WIDE promises that rows are
// multiples of four elements, which are then loaded together. GROUP is the work-items in a group:
// a power of two from 32 to 256.
#ifndef REAL_CL
#define REAL_CL

#ifdef DOUBLES
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define Real double
#define Real4 double4
#define Bits ulong
#define as_bits as_ulong
#define REAL(literal) literal
#else
#define Real float
#define Real4 float4
#define Bits uint
#define as_bits as_uint
#define REAL(literal) literal##f
#endif

#ifdef WIDE
#define Pack Real4
#define PACK 4
#define pack_sum(p) ((p).x + (p).y + ((p).z + (p).w))
#else
#define Pack Real
#define PACK 1
#define pack_sum(p) (p)
#endif

#define ITEM ((uint)get_local_id(0))
#define IN_GROUPS __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

// Unrolling keeps arrays in a GPU's registers and its loads under way. It only slows a CPU's compiler.
#ifdef ON_CPU
#define UNROLL
#define UNROLL_BY_3
#define UNROLL_BY_8
#else
#define UNROLL _Pragma("unroll")
#define UNROLL_BY_3 _Pragma("unroll 3")
#define UNROLL_BY_8 _Pragma("unroll 8")
#endif

#endif
