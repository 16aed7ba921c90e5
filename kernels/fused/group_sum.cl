
// A tree reduction in local memory. Every item gets the group's total.
static Total group_sum(Total own, local Total *totals)
{
    totals[ITEM] = own;
    for (uint reach = ITEMS / 2; reach > 0; reach /= 2) {
        BARRIER;
        if (ITEM < reach)
            totals[ITEM] += totals[ITEM + reach];
    }
    BARRIER;
    return totals[0];
}
