/* What a task can ask about itself, and how a stop request reaches it.
 *
 * A task checks for a request and lists its frame under the pool's lock. A requester sets the flag
 * and then goes through that list under the same lock. So one of them sees the other. */
#include "stop.h"

#include "deadline.h"

static struct tpool__frame *current_task(void)
{
    struct tpool__frame *frame = frame_current();
    return frame && frame->kind == FRAME_TASK ? frame : NULL;
}

static bool must_stop(const struct tpool__frame *frame)
{
    return tpool__load(&frame->pool->shown_phase, memory_order_acquire) >= PHASE_STOPPING ||
           (frame->job && job_has(frame->job, JOB_STOP));
}

tpool *tpool_current(void)
{
    const struct tpool__frame *frame = frame_current();
    return frame ? frame->pool : NULL;
}

void *tpool_worker_data(void)
{
    const struct tpool__frame *frame = frame_current();
    return frame ? frame->worker_data : NULL;
}

bool tpool_stop_requested(void)
{
    const struct tpool__frame *frame = current_task();
    return frame && must_stop(frame);
}

uint64_t tpool_missed_ticks(void)
{
    const struct tpool__frame *frame = current_task();
    bool periodic = frame && frame->job && (frame->job->flags & JOB_SERIES);
    return periodic ? job_series(frame->job)->missed_told : 0;
}

static void call_on_stop(tpool *pool, void (*callback)(void *arg), void *arg)
{
    struct tpool__frame frame;
    frame_push(&frame, pool, FRAME_CALLBACK);
    callback(arg);
    frame_pop(&frame);
}

static void relist(struct tpool__frame *frame)
{
    list_remove(&frame->stoppable);
    if (frame->on_stop || frame->sleeping_on)
        list_append(&frame->pool->stoppable, &frame->stoppable);
}

/* Holds the lock before and after. Posts come under it, so the signal can then be destroyed. */
static void sleep_in_frame(struct tpool__frame *frame, tpool__time deadline)
{
    tpool__signal signal;
    tpool__signal_init(&signal);
    frame->sleeping_on = &signal;
    relist(frame);
    tpool__mutex_unlock(&frame->pool->lock);
    tpool__signal_wait(&signal, deadline);
    tpool__mutex_lock(&frame->pool->lock);
    frame->sleeping_on = NULL;
    relist(frame);
    tpool__signal_destroy(&signal);
}

static void wake_frame(const struct tpool__frame *frame)
{
    if (frame->sleeping_on)
        tpool__signal_post(frame->sleeping_on);
}

tpool_status tpool_sleep(tpool_duration duration)
{
    tpool__time deadline = deadline_after(duration);
    struct tpool__frame *frame = current_task();
    if (!frame) {
        tpool__signal never;
        tpool__signal_init(&never);
        tpool__signal_wait(&never, deadline);
        tpool__signal_destroy(&never);
        return TPOOL_OK;
    }
    tpool__mutex_lock(&frame->pool->lock);
    while (!must_stop(frame) && !deadline_passed(deadline))
        sleep_in_frame(frame, deadline);
    tpool__mutex_unlock(&frame->pool->lock);
    return must_stop(frame) ? TPOOL_CANCELLED : TPOOL_OK;
}

/* False if the callback was not set, because a stop has been requested. */
static bool replace_on_stop(struct tpool__frame *frame, void (*callback)(void *arg), void *arg)
{
    tpool__mutex_lock(&frame->pool->lock);
    while (frame->in_on_stop)
        sleep_in_frame(frame, TPOOL_FOREVER);
    bool too_late = must_stop(frame);
    frame->on_stop = too_late ? NULL : callback;
    frame->on_stop_arg = arg;
    frame->has_on_stop = frame->on_stop != NULL;
    relist(frame);
    tpool__mutex_unlock(&frame->pool->lock);
    return !too_late;
}

void tpool__clear_on_stop(struct tpool__frame *frame)
{
    replace_on_stop(frame, NULL, NULL);
}

tpool_status tpool_on_stop(void (*callback)(void *arg), void *arg)
{
    struct tpool__frame *frame = current_task();
    if (!frame)
        return TPOOL_INVALID;
    if ((callback || frame->has_on_stop) && !replace_on_stop(frame, callback, arg) && callback)
        call_on_stop(frame->pool, callback, arg);
    return TPOOL_OK;
}

static void deliver_stop(tpool *pool, struct tpool__frame *frame)
{
    void (*callback)(void *arg) = frame->on_stop;
    void *arg = frame->on_stop_arg;
    frame->on_stop = NULL;
    list_remove(&frame->stoppable);
    wake_frame(frame);
    if (!callback)
        return;
    frame->in_on_stop = true; /* holds the frame's task back from ending */
    tpool__pool_unlock(pool);
    call_on_stop(pool, callback, arg);
    tpool__pool_lock(pool);
    frame->in_on_stop = false;
    wake_frame(frame);
}

void tpool__request_stop(tpool *pool, struct job *job)
{
    if (!job) {
        while (!list_is_empty(&pool->stoppable))
            deliver_stop(pool, CONTAINER_OF(pool->stoppable.next, struct tpool__frame, stoppable));
        return;
    }
    if (tpool__or(&job->state, JOB_STOP, memory_order_acq_rel) & (JOB_STOP | JOB_ENDED))
        return;
    LIST_FOR_EACH (link, &pool->stoppable) {
        struct tpool__frame *frame = CONTAINER_OF(link, struct tpool__frame, stoppable);
        if (frame->job == job) {
            deliver_stop(pool, frame);
            return;
        }
    }
}
