// Element-wise arithmetic on vectors of doubles. Each kernel takes its result first and the
// number of elements last, and wants one work-item for each element or more.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

kernel void add(global double *out, global const double *a, global const double *b, const ulong n)
{
    const size_t at = get_global_id(0);
    if (at < n) out[at] = a[at] + b[at];
}

kernel void multiply(global double *out, global const double *a, global const double *b,
                     const ulong n)
{
    const size_t at = get_global_id(0);
    if (at < n) out[at] = a[at] * b[at];
}

// out = factor * x + y
kernel void axpy(global double *out, const double factor, global const double *x,
                 global const double *y, const ulong n)
{
    const size_t at = get_global_id(0);
    if (at < n) out[at] = factor * x[at] + y[at];
}

// out = start, start + step, start + 2 * step, ...
kernel void ramp(global double *out, const double start, const double step, const ulong n)
{
    const size_t at = get_global_id(0);
    if (at < n) out[at] = start + step * at;
}
