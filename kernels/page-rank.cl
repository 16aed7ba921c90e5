// One round of PageRank is share_rank, then sum_parts, then gather_rank.
// No sum uses an atomic, so every run on one device gives the same bits.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// Adds up one number from each work-item of a group whose size is a power of two.
// Work-item 0 gets the total.
double group_sum(double mine, local double *scratch)
{
    const size_t me = get_local_id(0);
    scratch[me] = mine;
    for (size_t reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach) scratch[me] += scratch[me + reach];
    }
    return scratch[me];
}

// Divides each node's rank among its edges. The rank of nodes with no way out is summed into one
// part for each group. A group takes a contiguous stretch of nodes, which suits the caches of a
// CPU, and its work-items take neighbouring nodes, which suits the memory of a GPU.
kernel void share_rank(global double *share, global double *stranded_parts,
                       global const double *rank, global const uint *out_degree,
                       local double *scratch, const ulong nodes)
{
    const ulong stretch = (nodes + get_num_groups(0) - 1) / get_num_groups(0);
    const ulong start = get_group_id(0) * stretch;
    const ulong end = min(start + stretch, nodes);
    double stranded = 0.0;
    for (ulong node = start + get_local_id(0); node < end; node += get_local_size(0)) {
        const uint degree = out_degree[node];
        share[node] = degree ? rank[node] / degree : 0.0;
        stranded += degree ? 0.0 : rank[node];
    }
    stranded = group_sum(stranded, scratch);
    if (get_local_id(0) == 0) stranded_parts[get_group_id(0)] = stranded;
}

// Adds up `count` parts into total[0]. Launch it as one group.
kernel void sum_parts(global double *total, global const double *parts,
                      local double *scratch, const ulong count)
{
    double sum = 0.0;
    for (ulong part = get_local_id(0); part < count; part += get_local_size(0)) sum += parts[part];
    sum = group_sum(sum, scratch);
    if (get_local_id(0) == 0) total[0] = sum;
}

// Gives each node its new rank, with one work-item for each node or more. The edges into a node
// come from sources[starts[node]] up to, but not including, sources[starts[node + 1]].
kernel void gather_rank(global double *rank, global const double *share,
                        global const double *stranded,
                        global const uint *starts, global const uint *sources,
                        const double damping, const ulong nodes)
{
    const size_t node = get_global_id(0);
    if (node >= nodes) return;
    double received = 0.0;
    for (uint edge = starts[node], end = starts[node + 1]; edge < end; edge++)
        received += share[sources[edge]];
    rank[node] = damping * (received + stranded[0] / nodes) + (1.0 - damping) / nodes;
}
