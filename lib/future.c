/* Waiting for one job, cancelling it and freeing it.
 *
 * A waiter sets JOB_WATCHED under the pool's lock before it sleeps. If that comes first, the job's
 * end is published under the same lock; if not, the waiter sees JOB_ENDED. */
#include "future.h"

#include "deadline.h"
#include "run.h"
#include "spin.h"
#include "stall.h"

struct future_waiter {
    struct future_waiter *next;
    tpool__signal signal;
};

static bool resolve_watched(struct job *job, uint64_t ending)
{
    tpool *pool = job->pool;
    tpool__mutex_lock(&pool->lock);
    struct future_waiter *waiter = job->waiters;
    tpool__poke_helpers(pool, job);
    uint64_t state = tpool__or(&job->state, ending, memory_order_acq_rel);
    tpool__mutex_unlock(&pool->lock);
    while (waiter) {
        struct future_waiter *next = waiter->next;
        tpool__signal_post(&waiter->signal);
        waiter = next;
    }
    return (state & JOB_HELD) != 0;
}

bool tpool__future_resolve(struct job *job, uint64_t ending)
{
    uint64_t state = tpool__load(&job->state, memory_order_acquire);
    do {
        if (state & JOB_WATCHED)
            return resolve_watched(job, ending);
    } while (!tpool__cas(&job->state, &state, state | ending));
    return (state & JOB_HELD) != 0;
}

/* Under the lock. False if the job has ended. */
static bool watch_job(struct job *job)
{
    return !(tpool__or(&job->state, JOB_WATCHED, memory_order_acq_rel) & JOB_ENDED);
}

static bool spin_until_ended(struct job *job, tpool__time deadline)
{
    struct spin spin;
    if (!job->pool->may_spin || !spin_begin(&spin, &tpool__local()->spin))
        return false;
    while (spin_again(&spin, 1) && spin.now < deadline)
        if (job_has(job, JOB_ENDED))
            return spin_end(&spin, true);
    return spin_end(&spin, false);
}

static void unlist_waiter(struct job *job, const struct future_waiter *waiter)
{
    struct future_waiter **link = &job->waiters;
    while (*link != waiter)
        link = &(*link)->next;
    *link = waiter->next;
}

static tpool_status sleep_until_ended(struct job *job, tpool__time deadline)
{
    tpool *pool = job->pool;
    struct future_waiter waiter;
    tpool__mutex_lock(&pool->lock);
    if (!watch_job(job)) {
        tpool__mutex_unlock(&pool->lock);
        return TPOOL_OK;
    }
    tpool__signal_init(&waiter.signal);
    waiter.next = job->waiters;
    job->waiters = &waiter;
    tpool__mutex_unlock(&pool->lock);

    bool ended = tpool__signal_wait(&waiter.signal, deadline);
    if (!ended) {
        tpool__mutex_lock(&pool->lock);
        ended = job_has(job, JOB_ENDED);
        if (!ended)
            unlist_waiter(job, &waiter);
        tpool__mutex_unlock(&pool->lock);
        if (ended)
            tpool__signal_wait(&waiter.signal, TPOOL_FOREVER); /* the post is on its way */
    }
    tpool__signal_destroy(&waiter.signal);
    return ended ? TPOOL_OK : TPOOL_TIMEOUT;
}

static tpool_status help_until_ended(struct job *job)
{
    tpool *pool = job->pool;
    struct stall stall;
    tpool__stall_init(&stall, pool);
    stall.job = job;
    bool has_spun = false;
    tpool__pool_lock(pool);
    while (!job_has(job, JOB_ENDED) && !stall.deadlocked) {
        enum help help = tpool__help(pool, &stall, job);
        if (help == HELP_BEHIND_SELF) {
            stall.deadlocked = true;
        } else if (help != HELP_RAN && !has_spun) {
            has_spun = true;
            tpool__pool_unlock(pool);
            spin_until_ended(job, TPOOL_FOREVER);
            tpool__pool_lock(pool);
        } else if (help != HELP_RAN && watch_job(job)) {
            tpool__stall_watch(pool, &stall);
            stall.held = help == HELP_HELD;
            tpool__stall_sleep(pool, &stall, TPOOL_FOREVER);
        }
    }
    tpool__stall_end(&stall);
    tpool__pool_unlock(pool);
    return job_has(job, JOB_ENDED) ? TPOOL_OK : TPOOL_DEADLOCK;
}

static bool waits_behind_self(struct job *job)
{
    if (!job_lane(job))
        return false;
    tpool__mutex_lock(&job->pool->lock);
    bool behind = tpool__is_behind_self(job->pool, job);
    tpool__mutex_unlock(&job->pool->lock);
    return behind;
}

static tpool_status wait_until_ended(struct job *job, tpool_duration timeout)
{
    const struct tpool__frame *frame = frame_current();
    if (frame) {
        if (FRAMES_WITH(frame, job, job) > 0)
            return TPOOL_DEADLOCK;
        if (timeout == TPOOL_FOREVER && tpool__helper_of() == job->pool)
            return help_until_ended(job);
        if (timeout > 0 && waits_behind_self(job))
            return TPOOL_DEADLOCK;
    }
    if (timeout <= 0)
        return TPOOL_TIMEOUT;
    tpool__time deadline = deadline_after(timeout);
    return spin_until_ended(job, deadline) ? TPOOL_OK : sleep_until_ended(job, deadline);
}

tpool_status tpool_future_wait(tpool_future *future, tpool_duration timeout, int *result)
{
    struct job *job = job_of_future(future);
    if (!job)
        return TPOOL_INVALID;
    if (pool_is_inherited(job->pool))
        return TPOOL_CLOSED;
    tpool_status status = job_has(job, JOB_ENDED) ? TPOOL_OK : wait_until_ended(job, timeout);
    if (status != TPOOL_OK)
        return status;
    uint64_t state = tpool__load(&job->state, memory_order_acquire);
    if (result)
        *result = state_result(state);
    return state_outcome(state);
}

bool tpool_future_cancel(tpool_future *future)
{
    struct job *job = job_of_future(future);
    if (!job || pool_is_inherited(job->pool) || job_has(job, JOB_ENDED))
        return false;
    /* A callback that this runs may free the future, so the job is not touched afterwards. */
    tpool *pool = job->pool;
    tpool__mutex_lock(&pool->lock);
    /* A time-out that was not needed is the common case, and leaves nothing to settle. */
    if (job->place == PLACE_WHEEL && pool->phase == PHASE_OPEN &&
        tpool__ends_quietly(pool, job, TPOOL_CANCELLED)) {
        tpool__cancel_waiting(pool, job);
        tpool__mutex_unlock(&pool->lock);
        return true;
    }
    tpool__pool_enter_locked(pool);
    bool cancelled = tpool__cancel_waiting(pool, job);
    if (!cancelled)
        tpool__request_stop(pool, job);
    tpool__pool_leave(pool);
    return cancelled;
}

void tpool_future_free(tpool_future *future)
{
    struct job *job = job_of_future(future);
    if (!job || pool_is_inherited(job->pool))
        return;
    if (job_has(job, JOB_ENDED) ||
        (tpool__sub(&job->state, JOB_HELD, memory_order_acq_rel) & JOB_ENDED))
        tpool__job_free(job);
}
