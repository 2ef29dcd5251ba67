#include "histogram.h"

enum {
    STEPS = 1 << HISTOGRAM_STEP_BITS
};

/* A value is (STEPS + step) << shift, plus low bits that are lost. */
void tpool__histogram_add(struct histogram *histogram, tpool_duration value)
{
    uint64_t bits = value > 0 ? (uint64_t)value : 0;
    unsigned shift = (unsigned)(63 - __builtin_clzll(bits | STEPS)) - HISTOGRAM_STEP_BITS;
    histogram->buckets[(uint64_t)shift * STEPS + (bits >> shift)]++;
    histogram->count++;
}

static tpool_duration bucket_middle(unsigned bucket)
{
    if (bucket < STEPS)
        return bucket;
    unsigned shift = bucket / STEPS - 1;
    uint64_t lowest = (uint64_t)(STEPS + bucket % STEPS) << shift;
    return (tpool_duration)(lowest + (UINT64_C(1) << shift) / 2);
}

tpool_duration tpool__histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t rank = (histogram->count * percent + 99) / 100;
    unsigned bucket = 0;
    for (uint64_t seen = histogram->buckets[0]; seen < rank;)
        seen += histogram->buckets[++bucket];
    return bucket_middle(bucket);
}
