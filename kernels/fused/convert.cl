// Converts elements to another type, and pads them with zeros. The host fills in the capitals.
PRAGMAS
kernel void convert(global const FROM *in, ulong skip, ulong in_len, global TO_TYPE *out, ulong len,
                    global uint *has_failed)
{
    const ulong i = get_global_id(0);
    if (i >= len)
        return;
    const HELD x = i < in_len ? LOAD : 0;
    STORE
    if (!(FITS))
        atomic_or(has_failed, 1);
}
