
// Output number i of SplitMix64.
static ulong random_bits(ulong seed, ulong i)
{
    ulong bits = seed + (i + 1) * 0x9e3779b97f4a7c15UL;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9UL;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebUL;
    return bits ^ (bits >> 31);
}
