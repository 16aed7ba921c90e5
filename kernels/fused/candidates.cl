
// What a reduction along an axis has found so far.
#ifdef BEATS
typedef struct { Element value; ulong at; } Candidate;
#define IDENTITY NAN, ULONG_MAX
#define PUBLISH(own, to) values[to] = own.value, positions[to] = own.at

static Candidate candidate(Element value, ulong at) { const Candidate made = {value, at}; return made; }

// Any number beats NaN, and of equals the earlier wins.
static Candidate merged(Candidate a, Candidate b)
{
    const bool ties = b.value == a.value || (isnan(b.value) && isnan(a.value));
    if (ties ? b.at < a.at : b.value BEATS a.value || isnan(a.value))
        return b;
    return a;
}
#else
typedef Element Candidate;
#define IDENTITY 0
#define PUBLISH(own, to) values[to] = own
#define candidate(value, at) (value)
#define merged(a, b) ((a) + (b))
#endif
