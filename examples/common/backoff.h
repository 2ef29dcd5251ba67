/* How long to wait before trying again. */
#ifndef COMMON_BACKOFF_H
#define COMMON_BACKOFF_H

#include <stdint.h>

/* The wait after the given number of failures, counted from 1: first, doubled for each further
 * failure, plus up to half as much again at random so that retries spread out. The result is at
 * least retry_after (what the other side asked for, or 0), but never above cap. */
int64_t backoff_delay(int64_t first, int64_t cap, unsigned failures, int64_t retry_after);

#endif
