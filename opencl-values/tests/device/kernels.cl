// The source of kernels.spv, which is made so:
//   clang-15 -c -target spir64 -cl-std=CL1.2 -O2 -emit-llvm -Xclang -no-opaque-pointers \
//       -fno-discard-value-names kernels.cl && llvm-spirv-15 kernels.bc
typedef struct { float mass; float2 at; long age; } Ball;

kernel void scale(global float *out, global const float *x, float factor)
{
    out[get_global_id(0)] = factor * x[get_global_id(0)];
}

kernel void unpack(global uint *out, Ball ball, constant uchar4 *table, local int *room, ushort last)
{
    room[0] = ball.mass;
    out[0] = room[0];
    out[1] = ball.at.y;
    out[2] = ball.age + table[0].w + last;
}
