/* The calls that submit, and their short cuts around the full admission of policy.c. */
#include "submit.h"

#include "abi.h"
#include "config.h"
#include "group.h"

enum {
    BATCH_TASKS_PER_LOCK = 256
};

static const char *check_task(const tpool *pool, const tpool_task *task)
{
    if (!task->run)
        return "run is NULL";
    if (task->expire_after < 0)
        return "expire_after is negative";
    if (task->priority < TPOOL_PRIORITY_LOW || task->priority > TPOOL_PRIORITY_HIGH)
        return "priority is not a tpool_priority value";
    if (task->lane && task->lane->pool != pool)
        return "lane belongs to another pool";
    if (task->lane && task->priority != TPOOL_PRIORITY_NORMAL)
        return "priority cannot be set in a lane, which keeps its tasks in order";
    return NULL;
}

const char *tpool_task_error_sized(const tpool *pool, const tpool_task *task, size_t task_size)
{
    tpool_task own;
    if (!pool)
        return "pool is NULL";
    if (!task)
        return "task is NULL";
    if (!abi_copy(&own, sizeof own, task, task_size))
        return "the task sets a field that this version of the library lacks";
    return check_task(pool, &own);
}

tpool_status tpool__prepare_request(struct request *request, const tpool *pool,
                                    const tpool_task *task, size_t task_size, tpool_task *copy,
                                    tpool_future **future)
{
    if (future)
        *future = NULL;
    if (!pool || !task)
        return TPOOL_INVALID;
    if (TPOOL__UNLIKELY(task_size != sizeof *copy)) {
        if (!abi_copy(copy, sizeof *copy, task, task_size))
            return TPOOL_INVALID;
        task = copy;
    }
    if (check_task(pool, task))
        return TPOOL_INVALID;
    if (pool_is_inherited(pool) || (task->group && group_is_inherited(task->group)))
        return TPOOL_CLOSED;
    request->task = task;
    request->future = future;
    request->group_stopped = false;
    /* Only a group's member needs this on the quick path. */
    if (task->group)
        tpool__identify_submitter(request, pool);
    return TPOOL_OK;
}

void tpool__identify_submitter(struct request *request, const tpool *pool)
{
    const struct tpool__frame *frame = frame_current();
    request->from_done = frame && frame->kind == FRAME_DONE;
    /* A done that resubmits to a stopped group would otherwise call itself without end. */
    request->terms = request->from_done ? JOIN_UNLESS_STOPPED : JOIN_ALWAYS;
    request->from_own_task = frame_is_task_of(frame, pool);
}

/* Needs no lock. Room comes either with a change of the take word, or under the lock, where full_at
 * is renewed or cleared before anyone can learn of it. */
static TPOOL__INLINE bool is_surely_full(const tpool *pool)
{
    uint64_t full_at = tpool__load(&pool->full_at, memory_order_relaxed);
    return full_at != 0 && full_at == tpool__load(&pool->take, memory_order_relaxed) &&
           full_at == tpool__load(&pool->full_at, memory_order_relaxed);
}

static TPOOL__INLINE tpool_status refuse_as_full(tpool *pool)
{
    striped_add(&pool->refusals, 1);
    return TPOOL_FULL;
}

static TPOOL__INLINE void lock_to_submit(tpool *pool)
{
    if (TPOOL__UNLIKELY(!tpool__mutex_try(&pool->lock)))
        tpool__mutex_lock_patiently(&pool->lock);
}

static TPOOL__INLINE bool may_submit_quickly(const tpool *pool)
{
    return pool->backlog.ring.tail < pool->quick_until;
}

static TPOOL__INLINE void push_quickly(tpool *pool, tpool_fn run, void *arg)
{
    pool->accepted++;
    ring_push_within_segment(&pool->backlog.ring, (struct entry){(uintptr_t)run, arg});
}

/* Under the mutex. False if nothing was done, or if the request's group had stopped. */
static TPOOL__INLINE bool try_quickly(tpool *pool, struct request *request)
{
    const tpool_task *task = request->task;
    if (!may_submit_quickly(pool) || task_is_managed(pool, task))
        return false;
    if (!task->done && !task->group && !request->future) {
        push_quickly(pool, task->run, task->arg);
        return true;
    }
    return tpool__accept(pool, request) == TPOOL_OK && !request->group_stopped;
}

/* Under the mutex, with the caller counted as a user. Leaves the pool to be settled. */
static tpool_status submit_fully(tpool *pool, struct request *request, const struct policy *policy)
{
    tpool__pool_observe(pool);
    if (request->group_stopped)
        return tpool__after_accept(pool, request, TPOOL_OK);
    tpool__identify_submitter(request, pool);
    return tpool__admit(pool, request, policy);
}

static TPOOL__NOINLINE tpool_status submit_and_unlock(tpool *pool, struct request *request,
                                                      const struct policy *policy)
{
    pool->users++;
    tpool_status status = submit_fully(pool, request, policy);
    if (status != TPOOL_OK)
        striped_add(&pool->refusals, 1);
    tpool__pool_leave(pool);
    return status;
}

static TPOOL__NOINLINE tpool_status execute_and_unlock(tpool *pool, tpool_fn run, void *arg)
{
    tpool_task task = {.run = run, .arg = arg};
    struct request request = {.task = &task};
    return submit_and_unlock(pool, &request, NULL);
}

/* Apart from its caller, so that a refusal saves no registers. */
static TPOOL__NOINLINE tpool_status lock_and_execute(tpool *pool, tpool_fn run, void *arg)
{
    lock_to_submit(pool);
    if (TPOOL__UNLIKELY(!may_submit_quickly(pool)))
        return execute_and_unlock(pool, run, arg);
    push_quickly(pool, run, arg);
    tpool__mutex_unlock(&pool->lock);
    return TPOOL_OK;
}

tpool_status tpool_execute(tpool *pool, tpool_fn run, void *arg)
{
    if (TPOOL__UNLIKELY(!pool || !run))
        return TPOOL_INVALID;
    if (TPOOL__UNLIKELY(pool_is_inherited(pool)))
        return TPOOL_CLOSED;
    return is_surely_full(pool) ? refuse_as_full(pool) : lock_and_execute(pool, run, arg);
}

static tpool_status submit_one(tpool *pool, const tpool_task *task, size_t task_size,
                               const struct policy *policy, tpool_future **future)
{
    tpool_task copy;
    struct request request;
    tpool_status status = tpool__prepare_request(&request, pool, task, task_size, &copy, future);
    if (status != TPOOL_OK)
        return status;
    if (policy && !is_reject_policy(policy->reject))
        return TPOOL_INVALID;
    if (is_surely_full(pool) && (!policy || policy->reject == TPOOL_REJECT_FAIL) &&
        !request.task->lane && !request.task->group && !pool->config.displace)
        return refuse_as_full(pool);
    lock_to_submit(pool);
    if (!try_quickly(pool, &request))
        return submit_and_unlock(pool, &request, policy);
    tpool__mutex_unlock(&pool->lock);
    return TPOOL_OK;
}

tpool_status tpool_submit_sized(tpool *pool, const tpool_task *task, size_t task_size,
                                tpool_future **future)
{
    return submit_one(pool, task, task_size, NULL, future);
}

tpool_status tpool_submit_with_sized(tpool *pool, const tpool_task *task, size_t task_size,
                                     tpool_reject policy, tpool_duration timeout,
                                     tpool_future **future)
{
    return submit_one(pool, task, task_size, &(struct policy){policy, timeout}, future);
}

/* Holds the mutex before and after, with the caller counted as a user. */
static tpool_status submit_each(tpool *pool, const char *tasks, size_t task_size, size_t count,
                                tpool_future **futures, size_t *taken)
{
    for (size_t i = 0; i < count; *taken = ++i) {
        tpool_task copy;
        struct request request;
        const void *task = tasks + i * task_size;
        tpool_status status = tpool__prepare_request(&request, pool, task, task_size, &copy,
                                                     futures ? &futures[i] : NULL);
        if (status != TPOOL_OK)
            return status;
        if (!try_quickly(pool, &request)) {
            status = submit_fully(pool, &request, NULL);
            if (status != TPOOL_OK)
                return status;
            tpool__pool_unlock(pool);
            lock_to_submit(pool);
        } else if (i % BATCH_TASKS_PER_LOCK == BATCH_TASKS_PER_LOCK - 1) {
            tpool__mutex_unlock(&pool->lock);
            lock_to_submit(pool);
        }
    }
    return TPOOL_OK;
}

tpool_status tpool_submit_batch_sized(tpool *pool, const tpool_task *tasks, size_t task_size,
                                      size_t count, tpool_future **futures, size_t *taken)
{
    size_t unwanted;
    if (!taken)
        taken = &unwanted;
    *taken = 0;
    for (size_t i = 0; futures && i < count; i++)
        futures[i] = NULL;
    if (!pool || (!tasks && count > 0))
        return TPOOL_INVALID;
    if (pool_is_inherited(pool))
        return TPOOL_CLOSED;

    lock_to_submit(pool);
    pool->users++;
    tpool_status status = submit_each(pool, (const char *)tasks, task_size, count, futures, taken);
    if (status == TPOOL_OK && pool->phase == PHASE_OPEN) {
        pool->users--; /* nothing is unsettled, and nobody waits for the pool to end */
        tpool__mutex_unlock(&pool->lock);
        return TPOOL_OK;
    }
    if (status != TPOOL_OK && status != TPOOL_INVALID)
        striped_add(&pool->refusals, count - *taken);
    if (!pool_is_frozen(pool))
        tpool__pool_observe(pool);
    tpool__pool_leave(pool);
    return status;
}
