// All that sorts and groups tables, which joins and graph algorithms share.
#include "trie.cl"
#include "prefix_sum.cl"
#include "radix.cl"
#include "table.cl"
