/* Counts durations in eight buckets for each power of two. Zeroed memory is an empty one. */
#ifndef TPOOL_HISTOGRAM_H
#define TPOOL_HISTOGRAM_H

#include "tpool.h"

enum {
    HISTOGRAM_STEP_BITS = 3,
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_STEP_BITS) * 8
};

struct histogram {
    uint64_t count;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

void tpool__histogram_add(struct histogram *histogram, tpool_duration value);
/* The least value that percent of the samples do not exceed, within 1/16; 0 with no samples. */
tpool_duration tpool__histogram_percentile(const struct histogram *histogram, unsigned percent);

#endif
