// Multiplies each complex number of a volume by `factor`, and by one more than its position.
// The volume's extents come in a buffer of their own.
kernel void scale(global float2 *volume, global const uint *dimensions, float2 factor)
{
    const uint x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    if (z >= dimensions[0] || y >= dimensions[1] || x >= dimensions[2])
        return;
    const uint at = (z * dimensions[1] + y) * dimensions[2] + x;
    const float2 a = volume[at], b = factor * (at + 1.0f);
    volume[at] = (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}
