/* Pools in a known state. These fail the test if they cannot deliver, so call them on its thread.
 */
#ifndef TESTS_SUPPORT_POOLS_H
#define TESTS_SUPPORT_POOLS_H

#include <tpool.h>

#include "gate.h"

/* Both report only on failure, so that they are cheap enough for loops. */
#define ASSERT_STATUS(actual, expected)                                                            \
    assert_status((actual), (expected), #actual, __FILE__, __LINE__)
#define ASSERT_EQ(actual, expected)                                                                \
    assert_equal((int64_t)(actual), (int64_t)(expected), #actual, __FILE__, __LINE__)
#define ASSERT_OK(...) assert_status((__VA_ARGS__), TPOOL_OK, #__VA_ARGS__, __FILE__, __LINE__)
void assert_status(tpool_status actual, tpool_status expected, const char *expression,
                   const char *file, int line);
void assert_equal(int64_t actual, int64_t expected, const char *expression, const char *file,
                  int line);

/* Long enough for a wrong pool to show itself in a test that something does not happen, and for
 * an idle worker to park. No test fails because it was too short. */
#define A_MOMENT TPOOL_MS(10)

/* NEW_POOL(.max_threads = 2, .queue_capacity = 1) */
#define NEW_POOL(...) new_pool(&(tpool_config){__VA_ARGS__})
#define WARM_POOL(...) warm_pool(&(tpool_config){__VA_ARGS__})

tpool *new_pool(const tpool_config *config);
/* A pool whose core threads (all, if it has no core) have each run one task and parked. A fresh
 * pool starts a thread for each task, which hides most faults of admission. */
tpool *warm_pool(const tpool_config *config);

/* Submits that many gate tasks and waits until all are running. */
void hold_workers(tpool *pool, gate *barrier, unsigned count);

/* Also checks that the counters add up. */
tpool_stats stats_of(tpool *pool);

#endif
