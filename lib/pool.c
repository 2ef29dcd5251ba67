/* A pool's memory: making it, knowing who is inside, ending it and freeing it. */
#include "pool.h"

#include "config.h"
#include "threads.h"
#include "timing.h"

#include <string.h>

struct sleeper {
    struct link link;
    tpool__signal signal;
};

static void init_pool(tpool *pool, const tpool_config *config)
{
    tpool__mutex_init(&pool->lock);
    struct link *lists[] = {&pool->stalls, &pool->workers,  &pool->idle,     &pool->line,
                            &pool->lanes,  &pool->sleepers, &pool->stoppable};
    for (size_t i = 0; i < sizeof lists / sizeof(struct link *); i++)
        list_init(lists[i]);

    pool->config = *config;
    pool->config.factory.name =
        memcpy(pool->name, config->factory.name, strlen(config->factory.name));
    if (config->factory.signal_mask)
        pool->config.factory.signal_mask =
            memcpy(&pool->signal_mask, config->factory.signal_mask, sizeof(sigset_t));
    pool->room = size_add(config->max_threads, config->queue_capacity);
    pool->fork_count = tpool__fork_count();
    pool->manages_all = config->measure_times ||
                        (config->expire_after != 0 && config->expire_after != TPOOL_FOREVER);
    pool->may_spin = tpool__multiple_cpus();
    pool->has_hooks = config->before_task || config->after_task;
    tpool__store(&pool->holders, 1, memory_order_relaxed);
}

tpool_status tpool_new_sized(const tpool_config *config, size_t config_size, size_t factory_size,
                             tpool **result)
{
    if (!result)
        return TPOOL_INVALID;
    *result = NULL;
    tpool_config own;
    if (!tpool__config_import(&own, config, config_size, factory_size) || tpool__config_check(&own))
        return TPOOL_INVALID;
    tpool__config_fill_defaults(&own);
    if (!tpool__watch_forks())
        return TPOOL_NO_MEMORY;

    tpool *pool = tpool__alloc_zeroed(sizeof(tpool) + strlen(own.factory.name) + 1);
    if (!pool)
        return TPOOL_NO_MEMORY;
    if (own.measure_times)
        pool->timing = tpool__alloc_zeroed(sizeof(struct timing));
    if ((own.measure_times && !pool->timing) || !tpool__backlog_init(&pool->backlog)) {
        tpool__dealloc(pool->timing);
        tpool__dealloc(pool);
        return TPOOL_NO_MEMORY;
    }
    init_pool(pool, &own);
    *result = pool;
    return TPOOL_OK;
}

void tpool__pool_await(tpool *pool, tpool__time deadline)
{
    struct sleeper sleeper;
    tpool__signal_init(&sleeper.signal);
    list_append(&pool->sleepers, &sleeper.link);
    tpool__pool_unlock(pool);
    tpool__signal_wait(&sleeper.signal, deadline);
    tpool__pool_lock(pool);
    list_remove(&sleeper.link);
    tpool__signal_destroy(&sleeper.signal);
}

void tpool__pool_announce(tpool *pool)
{
    LIST_FOR_EACH (link, &pool->sleepers) {
        list_remove(link);
        tpool__signal_post(&CONTAINER_OF(link, struct sleeper, link)->signal);
    }
}

void tpool__pool_enter(tpool *pool)
{
    tpool__mutex_lock(&pool->lock);
    tpool__pool_enter_locked(pool);
}

void tpool__pool_enter_locked(tpool *pool)
{
    tpool__pool_observe(pool);
    pool->users++;
}

void tpool__pool_end_if_done(tpool *pool)
{
    if (pool->phase >= PHASE_ENDING || !pool_is_drained(pool) || pool->alive > 0 ||
        pool->in_on_full > 0)
        return;
    pool->phase = PHASE_ENDING;
    if (pool->config.on_terminated) {
        struct tpool__frame frame;
        tpool__pool_unlock(pool);
        frame_push(&frame, pool, FRAME_CALLBACK);
        pool->config.on_terminated(pool->config.context);
        frame_pop(&frame);
        tpool__pool_lock(pool);
    }
    pool->phase = PHASE_ENDED;
    tpool__pool_announce(pool);
}

/* True if the caller must unlock and then destroy the pool. */
bool tpool__pool_drop_user(tpool *pool)
{
    pool->users--;
    if (pool->phase != PHASE_ENDED)
        return false;
    if (pool->users == 1)
        tpool__pool_announce(pool); /* it may be tpool_free */
    if (pool->users > 0 || !pool->orphaned)
        return false;
    pool->orphaned = false;
    return true;
}

void tpool__pool_leave(tpool *pool)
{
    if (TPOOL__UNLIKELY(pool->phase != PHASE_OPEN))
        tpool__pool_end_if_done(pool);
    bool last = tpool__pool_drop_user(pool);
    tpool__pool_unlock(pool);
    if (last)
        tpool__pool_destroy(pool);
}

/* Futures, groups and lanes may still lock the pool afterwards, and find it ended and empty. */
void tpool__pool_destroy(tpool *pool)
{
    tpool__mutex_lock(&pool->lock);
    struct worker *unjoined = pool->unjoined;
    tpool__slab_cursor_close(&pool->slab);
    tpool__free_spare_slabs(&pool->spare_slabs);
    tpool__ring_destroy(&pool->backlog.ring);
    tpool__dealloc(pool->timing);
    tpool__mutex_unlock(&pool->lock);
    tpool__worker_reap(unjoined);
    tpool__pool_release(pool);
}

void tpool__pool_release(tpool *pool)
{
    if (tpool__sub(&pool->holders, 1, memory_order_acq_rel) != 1)
        return;
    tpool__free_spare_slabs(&pool->spare_slabs);
    tpool__mutex_destroy(&pool->lock);
    tpool__dealloc(pool);
}
