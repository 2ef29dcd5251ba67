/* What a pool's owner does to it: prestart, reconfigure, pause, wait, shut down and free. */
#include "admission.h"
#include "config.h"
#include "deadline.h"
#include "keeper.h"
#include "run.h"
#include "stall.h"
#include "threads.h"
#include "timing.h"

#include <string.h>

static tpool_status check_pool(const tpool *pool)
{
    if (!pool)
        return TPOOL_INVALID;
    return pool_is_inherited(pool) ? TPOOL_CLOSED : TPOOL_OK;
}

static bool is_inside(const tpool *pool)
{
    return FRAMES_WITH(frame_current(), pool, pool) > 0;
}

static unsigned threads_to_prestart(const tpool *pool)
{
    return pool->config.core_threads ? pool->config.core_threads : pool->config.max_threads;
}

tpool_status tpool_prestart(tpool *pool)
{
    tpool_status status = check_pool(pool);
    if (status != TPOOL_OK)
        return status;
    tpool__pool_enter(pool);
    pool->starters++; /* or early threads could retire as fast as later ones start */
    for (tpool__time give_up = 0; status == TPOOL_OK;) {
        if (pool->phase != PHASE_OPEN)
            status = TPOOL_CLOSED;
        else if (pool->threads + pool->starting < threads_to_prestart(pool))
            status = tpool__start_worker(pool, WAIT_FOR_HOOK);
        else if (pool->threads < threads_to_prestart(pool) && !is_inside(pool))
            status = tpool__await_start(pool, &give_up) ? TPOOL_OK : TPOOL_NO_THREAD;
        else
            break;
    }
    pool->starters--;
    tpool__pool_leave(pool);
    return status;
}

tpool_status tpool_reconfigure_sized(tpool *pool, const tpool_config *config, size_t config_size,
                                     size_t factory_size)
{
    tpool_status status = check_pool(pool);
    if (status != TPOOL_OK)
        return status;
    tpool_config wanted;
    if (!config || !tpool__config_import(&wanted, config, config_size, factory_size) ||
        !tpool__config_keeps_fixed(&pool->config, &wanted))
        return TPOOL_INVALID;
    wanted.shed = pool->config.shed;
    if (tpool__config_check(&wanted))
        return TPOOL_INVALID;
    tpool__config_fill_defaults(&wanted);

    tpool__pool_enter(pool);
    if (pool->phase == PHASE_OPEN) {
        tpool__config_copy_live(&pool->config, &wanted);
        pool->room = size_add(wanted.max_threads, wanted.queue_capacity);
        tpool__wake_all_workers(pool); /* to see whether and when they should retire */
        tpool__serve_line(pool, NULL);
        tpool__grow(pool, WAIT_FOR_HOOK);
    } else {
        status = TPOOL_CLOSED;
    }
    tpool__pool_leave(pool);
    return status;
}

void tpool_get_config_sized(tpool *pool, tpool_config *config, size_t config_size,
                            size_t factory_size)
{
    tpool_config own = {0};
    if (check_pool(pool) == TPOOL_OK) {
        tpool__mutex_lock(&pool->lock);
        own = pool->config;
        tpool__mutex_unlock(&pool->lock);
    } else if (pool) {
        own = pool->config; /* inherited: nothing can change it any more */
    }
    if (config)
        tpool__config_export(config, config_size, factory_size, &own);
}

void tpool_pause(tpool *pool)
{
    if (check_pool(pool) != TPOOL_OK)
        return;
    tpool__pool_lock(pool);
    pool->paused = pool->phase == PHASE_OPEN;
    tpool__poke_helpers(pool, NULL);
    tpool__pool_unlock(pool);
}

static void end_pause(tpool *pool)
{
    if (!pool->paused)
        return;
    pool->paused = false;
    if (pool->timing)
        memset(pool->timing->levels, 0, sizeof pool->timing->levels); /* a pause is no overload */
    tpool__poke_helpers(pool, NULL);
    tpool__wake_all_workers(pool);
}

void tpool_unpause(tpool *pool)
{
    if (check_pool(pool) != TPOOL_OK)
        return;
    tpool__pool_lock(pool);
    end_pause(pool);
    tpool__pool_unlock(pool);
}

static tpool_status check_wait(const tpool *pool)
{
    tpool_status status = check_pool(pool);
    return status == TPOOL_OK && is_inside(pool) ? TPOOL_DEADLOCK : status;
}

/* Timers that are due count as work, also if the keeper has yet to notice. */
static void fire_due_timers(tpool *pool)
{
    if (!pool->keeper)
        return;
    tpool__fire_timers(pool, tpool__now(), SIZE_MAX);
    tpool__keeper_grow(pool);
}

tpool_status tpool_wait_idle(tpool *pool, tpool_duration timeout)
{
    tpool_status status = check_wait(pool);
    if (status != TPOOL_OK)
        return status;
    tpool__time deadline = deadline_after(timeout);
    tpool__pool_enter(pool);
    fire_due_timers(pool);
    pool->idle_waiters++;
    for (uint64_t seen = pool->times_idle;
         seen == pool->times_idle && !tpool__pool_is_idle(pool);) {
        if (pool_has_no_tasks(pool)) {
            /* A worker is about to finish resolving a future, whose waiter may be this caller. */
            tpool__pool_await(pool, deadline_after(TPOOL_MS(1)));
        } else if (deadline_passed(deadline)) {
            status = TPOOL_TIMEOUT;
            break;
        } else {
            tpool__pool_await(pool, deadline);
        }
    }
    pool->idle_waiters--;
    tpool__pool_leave(pool);
    return status;
}

/* Something that the pool's phase no longer lets wait. */
static bool cancel_one(tpool *pool)
{
    struct wheel_node *node = pool->keeper ? tpool__wheel_any(&pool->keeper->timers) : NULL;
    if (node)
        return tpool__cancel_waiting(pool, job_of_node(node));
    if (pool->phase != PHASE_STOPPING)
        return false;
    struct job *job = tpool__any_due_timer(pool);
    if (job)
        return tpool__cancel_waiting(pool, job);
    struct work work;
    if (ring_count(&pool->backlog.ring) > 0)
        work = tpool__backlog_front(&pool->backlog, LEVEL_NORMAL);
    else if ((job = tpool__backlog_oldest(&pool->backlog)) != NULL)
        work = work_of_job(job);
    else
        return false;
    tpool__withdraw(pool, work);
    tpool__end_dropped(pool, work, TPOOL_CANCELLED);
    return true;
}

/* The pool is entered. From PHASE_STOPPING on it stays frozen, so no queued task starts. */
static void close_pool(tpool *pool, enum phase phase)
{
    if (pool->phase < phase) {
        tpool__pool_freeze(pool);
        pool->phase = phase;
        tpool__store(&pool->shown_phase, phase, memory_order_release);
        end_pause(pool);
        tpool__close_lines(pool);
        tpool__pool_announce(pool);
        if (phase == PHASE_DRAINING)
            fire_due_timers(pool);
        tpool__keeper_wake(pool, 0);
    }
    if (phase == PHASE_STOPPING)
        tpool__request_stop(pool, NULL);
    while (pool->phase < PHASE_ENDING && cancel_one(pool)) {
    }
}

static void shut_down(tpool *pool, enum phase phase)
{
    if (check_pool(pool) != TPOOL_OK)
        return;
    tpool__pool_enter(pool);
    close_pool(pool, phase);
    tpool__pool_leave(pool);
}

void tpool_shutdown(tpool *pool)
{
    shut_down(pool, PHASE_DRAINING);
}

void tpool_shutdown_now(tpool *pool)
{
    shut_down(pool, PHASE_STOPPING);
}

bool tpool_is_closing(tpool *pool)
{
    return pool && (pool_is_inherited(pool) ||
                    tpool__load(&pool->shown_phase, memory_order_acquire) != PHASE_OPEN);
}

static tpool_status await_end(tpool *pool, tpool__time deadline)
{
    for (tpool__pool_end_if_done(pool); pool->phase != PHASE_ENDED;) {
        if (deadline_passed(deadline))
            return TPOOL_TIMEOUT;
        tpool__pool_await(pool, deadline);
    }
    return TPOOL_OK;
}

tpool_status tpool_wait_terminated(tpool *pool, tpool_duration timeout)
{
    tpool_status status = check_wait(pool);
    if (status != TPOOL_OK)
        return status;
    tpool__pool_enter(pool);
    status = await_end(pool, deadline_after(timeout));
    tpool__pool_leave(pool);
    return status;
}

tpool_status tpool_shutdown_within(tpool *pool, tpool_duration grace, tpool_duration stop_timeout)
{
    tpool_status status = check_wait(pool);
    if (status != TPOOL_OK) {
        tpool_shutdown(pool);
        return status;
    }
    tpool__time deadline = deadline_after(grace);
    tpool__pool_enter(pool);
    close_pool(pool, PHASE_DRAINING);
    if (await_end(pool, deadline) != TPOOL_OK) {
        /* With the tasks done, only the threads' way out is left, and nothing needs stopping. */
        tpool_status ended = pool_is_drained(pool) ? TPOOL_OK : TPOOL_CANCELLED;
        deadline = deadline_after(stop_timeout);
        close_pool(pool, PHASE_STOPPING);
        status = await_end(pool, deadline) == TPOOL_OK ? ended : TPOOL_TIMEOUT;
    }
    tpool__pool_leave(pool);
    return status;
}

void tpool_free(tpool *pool)
{
    if (check_pool(pool) != TPOOL_OK)
        return;
    tpool__pool_enter(pool);
    close_pool(pool, PHASE_DRAINING);
    if (!is_inside(pool)) {
        await_end(pool, TPOOL_FOREVER);
        while (pool->users > 1)
            tpool__pool_await(pool, TPOOL_FOREVER);
    }
    pool->orphaned = true;
    tpool__pool_leave(pool);
}
