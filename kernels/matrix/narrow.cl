// Rounds floats to TF32 or BF16, if one is defined, or else to F16. `tensor/src/cpu/routines/gemm.rs` is its twin.
#include "real.cl"

// The number's bits in that format. TF32 has those of a float, and the others have 16.
inline uint narrow_bits(float number)
{
    const uint bits = as_uint(number);
#if defined(TF32)
    return isnan(number) ? 0x7fc00000u : (bits + 0x1000) & ~0x1fffu;
#elif defined(BF16)
    return isnan(number) ? 0x7fc0u : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#else
    ushort narrow;
    vstore_half_rte(number, 0, (private half *)&narrow);
    return narrow;
#endif
}

// For a device without matrix units, which then takes an ordinary product. One work-item for each number.
kernel void round_all(global float *out, global const float *numbers, ulong total)
{
    if (get_global_id(0) >= total)
        return;
    const uint bits = narrow_bits(numbers[get_global_id(0)]);
#if defined(TF32)
    out[get_global_id(0)] = as_float(bits);
#elif defined(BF16)
    out[get_global_id(0)] = as_float(bits << 16);
#else
    const ushort narrow = bits;
    out[get_global_id(0)] = vload_half(0, (private const half *)&narrow);
#endif
}
