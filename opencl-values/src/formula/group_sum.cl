
static Total group_sum(Total own, local Total *totals)
{
    totals[ITEM] = own;
    for (uint reach = ITEMS / 2; reach > 0; reach /= 2) {
        MEET;
        if (ITEM < reach)
            totals[ITEM] += totals[ITEM + reach];
    }
    MEET;
    return totals[0];
}
