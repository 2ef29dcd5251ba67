/* A lane's life. Its queue and its turns are in backlog.c, and its line is in admission.c. */
#include "abi.h"
#include "admission.h"

tpool_status tpool_lane_new_sized(tpool *pool, const tpool_lane_config *config, size_t config_size,
                                  tpool_lane **result)
{
    if (!result)
        return TPOOL_INVALID;
    *result = NULL;
    tpool_lane_config own = {0};
    if (!pool || (config && !abi_copy(&own, sizeof own, config, config_size)))
        return TPOOL_INVALID;
    if (pool_is_inherited(pool))
        return TPOOL_CLOSED;
    tpool_lane *lane = tpool__alloc(sizeof *lane);
    if (!lane)
        return TPOOL_NO_MEMORY;
    size_t max_active = own.max_active ? own.max_active : 1;
    *lane = (tpool_lane){.pool = pool,
                         .max_active = max_active,
                         .limit = size_add(max_active, own.queue_capacity),
                         .holders = 1};
    list_init(&lane->queue);
    list_init(&lane->line);
    list_init(&lane->turn);

    tpool__mutex_lock(&pool->lock);
    bool open = pool_is_open_to(pool, frame_is_task_of(frame_current(), pool));
    if (open) {
        list_append(&pool->lanes, &lane->in_pool);
        pool_retain(pool);
        *result = lane;
    }
    tpool__mutex_unlock(&pool->lock);
    if (!open)
        tpool__dealloc(lane);
    return open ? TPOOL_OK : TPOOL_CLOSED;
}

void tpool_lane_free(tpool_lane *lane)
{
    if (!lane || pool_is_inherited(lane->pool))
        return;
    tpool *pool = lane->pool;
    tpool__mutex_lock(&pool->lock);
    tpool__lane_release(lane);
    tpool__mutex_unlock(&pool->lock);
    tpool__pool_release(pool);
}

void tpool__lane_release(tpool_lane *lane)
{
    if (--lane->holders > 0)
        return;
    list_remove(&lane->in_pool);
    tpool__dealloc(lane);
}

void tpool__lane_free_place(tpool_lane *lane)
{
    lane->unfinished--;
    tpool__serve_line(lane->pool, lane);
}

void tpool__lane_free_slot(tpool_lane *lane)
{
    lane->active--;
    tpool__backlog_review_lane(&lane->pool->backlog, lane);
    /* Usually the same worker goes on with the lane, and those that wait for it can sleep on. */
    if (lane->queued > 0 && !list_is_empty(&lane->pool->stalls))
        lane->pool->helpers_outdated = true;
}
