/* A pool's statistics, at the moment of one load of the take word under the lock. */
#include "abi.h"
#include "timing.h"

static void read_counts(const tpool *pool, tpool_stats *stats)
{
    stats->threads = pool->threads;
    stats->peak_threads = pool->peak_threads;
    stats->queued = backlog_count(&pool->backlog);
    stats->active = pool->running + pool->nested + pool->by_callers;
    stats->accepted = pool->accepted;
    stats->rejected = tpool__counter_sum(&pool->refusals);
    stats->failed = pool->failed;
    stats->cancelled = pool->dropped[0];
    stats->discarded = pool->dropped[TPOOL_DISCARDED - TPOOL_CANCELLED];
    stats->expired = pool->dropped[TPOOL_EXPIRED - TPOOL_CANCELLED];
    stats->shed = pool->dropped[TPOOL_SHED - TPOOL_CANCELLED];
    stats->dropped = stats->cancelled + stats->discarded + stats->expired + stats->shed;
    /* Derived, so that finishing a task writes no counter. */
    stats->completed = stats->accepted - stats->dropped - stats->queued - stats->active;
    stats->peak_queued = pool->peak_queued;
    stats->timers = pool->timers;
    stats->blocked = pool->blocked;
}

static void read_times(const tpool *pool, tpool_stats *stats)
{
    struct job *oldest = tpool__backlog_oldest(&pool->backlog);
    if (oldest)
        stats->oldest_wait = tpool__now() - job_managed(oldest)->since;
    stats->wait_p50 = tpool__histogram_percentile(&pool->timing->waits, 50);
    stats->wait_p90 = tpool__histogram_percentile(&pool->timing->waits, 90);
    stats->wait_p99 = tpool__histogram_percentile(&pool->timing->waits, 99);
    stats->run_p50 = tpool__histogram_percentile(&pool->timing->runs, 50);
    stats->run_p90 = tpool__histogram_percentile(&pool->timing->runs, 90);
    stats->run_p99 = tpool__histogram_percentile(&pool->timing->runs, 99);
}

void tpool_get_stats_sized(tpool *pool, tpool_stats *stats, size_t stats_size)
{
    tpool_stats own = {0};
    if (pool && !pool_is_inherited(pool)) {
        tpool__pool_lock(pool);
        read_counts(pool, &own);
        if (pool->timing)
            read_times(pool, &own);
        tpool__pool_unlock(pool);
    }
    if (stats)
        abi_copy(stats, stats_size, &own, sizeof own);
}
