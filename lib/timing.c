/* Shedding follows CoDel: a queue is overloaded when its wait has not once come down to a target
 * for a whole interval. Two things are added. A wait that is falling gets another interval, since a
 * burst that is draining needs no help. And overload lasts until an interval passes with nothing
 * shed, since shedding itself keeps the wait short. */
#include "timing.h"

#include "deadline.h"

#define LEAST_TARGET TPOOL_MS(5)
enum {
    TARGETS_PER_INTERVAL = 20,
    RUNS_IN_MEAN = 32
};

void tpool__note_run_time(tpool *pool, tpool_duration run_time)
{
    struct timing *timing = pool->timing;
    tpool__histogram_add(&timing->runs, run_time);
    int64_t runs = timing->runs.count < RUNS_IN_MEAN ? (int64_t)timing->runs.count : RUNS_IN_MEAN;
    timing->mean_run += (run_time - timing->mean_run) / runs;
}

static tpool_duration shed_target(const tpool *pool)
{
    if (pool->config.shed_target)
        return pool->config.shed_target;
    return pool->timing->mean_run > LEAST_TARGET ? pool->timing->mean_run : LEAST_TARGET;
}

static tpool_duration shed_interval(const tpool *pool)
{
    if (pool->config.shed_interval)
        return pool->config.shed_interval;
    return time_min(shed_target(pool), TPOOL_FOREVER / TARGETS_PER_INTERVAL) * TARGETS_PER_INTERVAL;
}

/* Every task of a pool that sheds is managed, so no worker takes one without the lock. */
static tpool_duration front_wait(tpool *pool, unsigned level, tpool__time now)
{
    if (backlog_at_level(&pool->backlog, level) == 0)
        return 0;
    tpool__pool_freeze(pool);
    return now - job_managed(tpool__backlog_front(&pool->backlog, level).job)->since;
}

void tpool__note_empty_level(tpool *pool, unsigned level)
{
    pool->timing->levels[level].above_since = 0;
}

bool tpool__waits_are_long(tpool *pool)
{
    const struct job *oldest = tpool__backlog_oldest(&pool->backlog);
    return oldest && !pool->paused &&
           tpool__now() - ((const struct managed_job *)oldest)->since > shed_target(pool);
}

static bool is_overloaded(const tpool *pool, struct congestion *congestion, tpool_duration wait,
                          tpool__time now)
{
    tpool_duration target = shed_target(pool);
    if (now < congestion->shed_until)
        return true;
    if (wait <= target) {
        congestion->above_since = 0;
        return false;
    }
    if (congestion->above_since != 0 && now - congestion->above_since >= shed_interval(pool)) {
        congestion->above_since = 0;
        if (congestion->peak - wait <= target) {
            congestion->shed_until = time_add(now, shed_interval(pool));
            return true;
        }
    }
    if (congestion->above_since == 0) {
        congestion->above_since = now;
        congestion->peak = wait;
    } else if (wait > congestion->peak) {
        congestion->peak = wait;
    }
    return false;
}

bool tpool__choose_to_shed(tpool *pool, struct work *victim)
{
    tpool__time now = tpool__now();
    tpool_duration target = shed_target(pool);
    unsigned lowest_late = LEVELS;
    for (unsigned level = 0; level < LEVELS; level++) {
        struct congestion *congestion = &pool->timing->levels[level];
        tpool_duration wait = front_wait(pool, level, now);
        if (wait > target && lowest_late == LEVELS)
            lowest_late = level;
        if (is_overloaded(pool, congestion, wait, now) && wait - target > target) {
            congestion->shed_until = time_add(now, shed_interval(pool));
            *victim = tpool__backlog_front(&pool->backlog, lowest_late);
            return true;
        }
    }
    return false;
}
