#include "pools.h"

#include <inttypes.h>

void assert_status(tpool_status actual, tpool_status expected, const char *expression,
                   const char *file, int line)
{
    if (actual != expected)
        cr_assert_fail("%s:%d: %s gave \"%s\", not \"%s\"", file, line, expression,
                       tpool_strerror(actual), tpool_strerror(expected));
}

void assert_equal(int64_t actual, int64_t expected, const char *expression, const char *file,
                  int line)
{
    if (actual != expected)
        cr_assert_fail("%s:%d: %s is %" PRId64 ", not %" PRId64, file, line, expression, actual,
                       expected);
}

tpool *new_pool(const tpool_config *config)
{
    tpool *pool;
    tpool_status status = tpool_new(config, &pool);
    if (status != TPOOL_OK)
        cr_assert_fail("tpool_new: %s", status == TPOOL_INVALID ? tpool_config_error(config)
                                                                : tpool_strerror(status));
    return pool;
}

tpool *warm_pool(const tpool_config *config)
{
    tpool *pool = new_pool(config);
    tpool_config actual;
    tpool_get_config(pool, &actual);

    gate warm_up = {0};
    hold_workers(pool, &warm_up, actual.core_threads ? actual.core_threads : actual.max_threads);
    gate_open(&warm_up);
    ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
    nap(A_MOMENT);
    return pool;
}

void hold_workers(tpool *pool, gate *barrier, unsigned count)
{
    long arrivals = counter_get(&barrier->arrived) + count;
    tpool_task task = {.run = gate_task, .arg = barrier, .expire_after = TPOOL_FOREVER};
    for (unsigned i = 0; i < count; i++)
        ASSERT_OK(tpool_submit(pool, &task, NULL));
    gate_await(barrier, arrivals);
}

tpool_stats stats_of(tpool *pool)
{
    tpool_stats stats;
    tpool_get_stats(pool, &stats);
    ASSERT_EQ(stats.accepted, stats.completed + stats.dropped + stats.queued + stats.active);
    ASSERT_EQ(stats.dropped, stats.cancelled + stats.discarded + stats.expired + stats.shed);
    return stats;
}
