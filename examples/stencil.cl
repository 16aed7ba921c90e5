// One step of heat diffusion on a plate whose edges lose no heat. Each work-group first copies its
// tile, with a border of one cell, to local memory. TILE comes from the build options.
kernel void diffuse(global float *next, global const float *plate, constant uint *dimensions,
                    local float *tile, float rate)
{
    const int rows = dimensions[0], columns = dimensions[1], side = TILE + 2;
    const int top = (int)get_group_id(1) * TILE - 1, left = (int)get_group_id(0) * TILE - 1;
    for (int at = get_local_id(1) * TILE + get_local_id(0); at < side * side; at += TILE * TILE)
        tile[at] = plate[clamp(top + at / side, 0, rows - 1) * columns + clamp(left + at % side, 0, columns - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);

    const int row = get_global_id(1), column = get_global_id(0);
    const int at = (row - top) * side + column - left;
    if (row < rows && column < columns) {
        const float around = tile[at - 1] + tile[at + 1] + tile[at - side] + tile[at + side];
        next[row * columns + column] = tile[at] + rate * (around - 4 * tile[at]);
    }
}
