/* Repeatable random numbers (SplitMix64). Any value seeds the state: rng random = {seed}. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} rng;

static inline uint64_t rng_next(rng *random)
{
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* From 0 to limit - 1. */
static inline uint64_t rng_below(rng *random, uint64_t limit)
{
    return rng_next(random) % limit;
}

static inline bool rng_one_in(rng *random, uint64_t odds)
{
    return rng_below(random, odds) == 0;
}

#endif
