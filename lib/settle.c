/* Taking and giving up the pool's lock.
 *
 * Why no wake-up is lost. A worker parks only under the lock, and every unlock leaves this true:
 *
 *     no worker is parked, or one is being woken, or load <= awake workers
 *
 * where load counts the tasks that may start and the workers that are busy. In the last case each
 * waiting task has an awake worker that is not busy, and that worker looks at the queue under the
 * lock before it parks. A woken worker comes to the lock before it runs anything, so its own unlock
 * wakes the next. Without the lock, workers only lower the load, and a quick submit raises it no
 * further than quick_until allows. */
#include "admission.h"
#include "keeper.h"
#include "stall.h"
#include "threads.h"

static void decode(tpool *pool, uint64_t word)
{
    struct ring *ring = &pool->backlog.ring;
    uint64_t claimed = (take_head(word) - ring->head) & TAKE_HEAD_MASK;
    if (claimed > 0)
        tpool__ring_advance(ring, ring->head + claimed);
    pool->word = word;
    pool->running = take_running(word);
    pool->finishing = take_finishing(word);
}

void tpool__pool_observe(tpool *pool)
{
    decode(pool, tpool__load(&pool->take, memory_order_acquire));
}

void tpool__pool_lock(tpool *pool)
{
    tpool__mutex_lock(&pool->lock);
    tpool__pool_observe(pool);
}

void tpool__pool_freeze(tpool *pool)
{
    if (!pool_is_frozen(pool))
        decode(pool, tpool__or(&pool->take, TAKE_GATED, memory_order_acq_rel) | TAKE_GATED);
}

static void thaw(tpool *pool, uint64_t flags)
{
    pool->word = pool->backlog.ring.head * TAKE_HEAD + pool->finishing * TAKE_FINISHING +
                 pool->running * TAKE_RUNNING + flags;
    tpool__store(&pool->take, pool->word, memory_order_release);
}

static uint64_t wanted_flags(const tpool *pool)
{
    if (!pool_starts_tasks(pool) || !backlog_is_only_ring(&pool->backlog) ||
        pool->threads > pool->config.max_threads || pool->impatient > 0 || pool->due_timers > 0)
        return TAKE_GATED;
    return pool->phase != PHASE_OPEN || pool->blocked > 0 || pool->idle_waiters > 0 ? TAKE_REPORT
                                                                                    : 0;
}

bool tpool__pool_is_idle(const tpool *pool)
{
    return pool_has_no_tasks(pool) && !tpool__any_worker_resolving(pool);
}

static size_t headroom(size_t limit, size_t used)
{
    return limit > used ? limit - used : 0;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The depth of the queue, leaving out the tasks that a free worker is on its way to take. */
static size_t queue_depth(const tpool *pool)
{
    size_t free_workers = pool->paused ? 0 : pool->threads - pool->running;
    return headroom(backlog_count(&pool->backlog),
                    least(free_workers, backlog_runnable(&pool->backlog)));
}

static bool could_wake(const tpool *pool)
{
    return pool->parked > 0 && pool->waking == 0 && pool_starts_tasks(pool);
}

/* How many tasks can go into the ring before one needs a decision: a refusal, a new thread, a
 * wake-up, a new segment or a new peak. */
static size_t quick_allowance(const tpool *pool)
{
    if (pool->phase != PHASE_OPEN || pool->manages_all || pool->in_line > 0)
        return 0;
    size_t allowance = headroom(pool_places(pool), pool_placed(pool));
    if (could_wake(pool))
        allowance = least(allowance, headroom(pool->threads - pool->parked, pool_load(pool)));
    allowance = least(allowance, headroom(tpool__demand_served(pool), pool_demand(pool)));
    allowance = least(allowance, pool->peak_queued - queue_depth(pool));
    return least(allowance, ring_segment_room(&pool->backlog.ring));
}

static bool simply_refuses(const tpool *pool)
{
    return pool_placed(pool) >= pool->room && pool->phase == PHASE_OPEN &&
           pool->config.reject == TPOOL_REJECT_FAIL && !pool->config.on_full && !pool->config.shed;
}

static void publish(tpool *pool)
{
    uint64_t flags = wanted_flags(pool);
    if (flags != (pool->word & TAKE_FLAGS))
        tpool__pool_freeze(pool);
    if (pool_is_frozen(pool))
        thaw(pool, flags);
    if (pool->peak_queued < queue_depth(pool))
        pool->peak_queued = queue_depth(pool);
    pool->quick_until = pool->backlog.ring.tail + quick_allowance(pool);
    tpool__store(&pool->full_at, simply_refuses(pool) ? pool->word : 0, memory_order_relaxed);
}

static void serve_waiters(tpool *pool)
{
    /* A place freed between the snapshot and raising a flag would go unreported. */
    if (wanted_flags(pool) & ~pool->word)
        tpool__pool_freeze(pool);
    if (pool->in_line > 0)
        tpool__serve_line(pool, NULL);
    if (pool->stalled > 0)
        tpool__review_stalls(pool);
    if (pool->listening > 0 && pool_has_room(pool, NULL))
        tpool__pool_announce(pool);
    if (pool->idle_waiters > 0 && tpool__pool_is_idle(pool)) {
        pool->times_idle++;
        tpool__pool_announce(pool);
    }
    if (pool_is_drained(pool)) {
        tpool__wake_all_workers(pool);
        tpool__keeper_wake(pool, 0);
    }
}

void tpool__pool_unlock(tpool *pool)
{
    serve_waiters(pool);
    struct worker *woken = NULL;
    if (could_wake(pool) && pool_load(pool) > pool->threads - pool->parked)
        woken = tpool__unpark_newest(pool);
    publish(pool);
    tpool__mutex_unlock(&pool->lock);
    /* The worker cannot leave before it has consumed this. */
    if (woken)
        tpool__signal_post(&woken->signal);
}
