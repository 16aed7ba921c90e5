
// Exponentiation by squaring for small whole exponents, which gives the same bits as the CPU.
static REAL power_REAL(REAL base, REAL exponent)
{
    if (exponent == 2)
        return base * base;
    if (floor(exponent) != exponent || fabs(exponent) > LARGEST)
        return pow(base, exponent);
    REAL product = 1;
    for (uint remaining = fabs(exponent); remaining > 0; remaining >>= 1) {
        if (remaining & 1)
            product *= base;
        base *= base;
    }
    return exponent < 0 ? 1 / product : product;
}
