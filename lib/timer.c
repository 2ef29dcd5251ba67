/* A timer is a job that waits in the wheel, then in a line, and is then queued like any other. A
 * series is the same job going round again, so it cannot overlap itself. */
#include "abi.h"
#include "admission.h"
#include "deadline.h"
#include "future.h"
#include "keeper.h"
#include "run.h"
#include "stall.h"
#include "submit.h"

static void arm(tpool *pool, struct job *job, tpool__time due)
{
    if (job->flags & JOB_SERIES)
        job_series(job)->planned = due;
    job->place = PLACE_WHEEL;
    job_timed(job)->node.due = due;
    tpool__wheel_insert(&pool->keeper->timers, &job_timed(job)->node);
    pool->timers++;
    tpool__keeper_wake(pool, due);
}

static void fire(tpool *pool, struct job *job)
{
    tpool_lane *lane = job_lane(job);
    tpool__wheel_remove(&pool->keeper->timers, &job_timed(job)->node);
    tpool__join_line(pool, lane, &job_timed(job)->node);
    tpool__poke_helpers(pool, job);
    tpool__serve_line(pool, lane);
}

bool tpool__fire_timers(tpool *pool, tpool__time now, size_t most)
{
    for (; most > 0; most--) {
        struct wheel_node *node = tpool__wheel_first_due(&pool->keeper->timers, now);
        if (!node)
            return false;
        fire(pool, job_of_node(node));
    }
    return true;
}

void tpool__unschedule(tpool *pool, struct job *job)
{
    if (job->place == PLACE_WHEEL) {
        tpool__wheel_remove(&pool->keeper->timers, &job_timed(job)->node);
    } else {
        tpool__leave_line(pool, job_lane(job), &job_timed(job)->node);
        tpool__poke_helpers(pool, job);
    }
    job->place = PLACE_NONE;
    pool->timers--;
}

/* A late run stands for the latest tick that has come, and the ones before it are missed. */
void tpool__series_begin_run(struct job *job, tpool__time now)
{
    struct series_job *series = job_series(job);
    if (!series->timer.fixed_delay && !series->timer.catch_up && now > series->planned) {
        int64_t skipped = (now - series->planned) / series->timer.period;
        series->planned += skipped * series->timer.period;
        series->missed += (uint64_t)skipped;
    }
    series->missed_told = series->missed;
    series->missed = 0;
}

bool tpool__series_goes_on(tpool *pool, struct job *job, tpool_status *outcome)
{
    struct series_job *series = job_series(job);
    pool->series_firing--;
    bool stopped = job_has(job, JOB_STOP) || pool->phase >= PHASE_STOPPING;
    if (*outcome == TPOOL_FAILED && !series->timer.survive_failure && !stopped)
        return false;
    if (*outcome == TPOOL_CANCELLED || stopped || pool->phase != PHASE_OPEN) {
        *outcome = TPOOL_CANCELLED;
        return false;
    }
    series->missed += *outcome > TPOOL_CANCELLED;
    tpool__time from = series->timer.fixed_delay ? tpool__now() : series->planned;
    arm(pool, job, time_add(from, series->timer.period));
    return true;
}

static bool is_valid_timer(const tpool_timer *timer)
{
    if (timer->delay < 0 || timer->period < 0 || (timer->fixed_delay && timer->catch_up))
        return false;
    return timer->period > 0 || !(timer->fixed_delay || timer->catch_up);
}

static tpool_status add_timer(tpool *pool, struct request *request, const tpool_timer *timer,
                              tpool__time due)
{
    if (pool->phase != PHASE_OPEN)
        return TPOOL_CLOSED;
    if (pool->timers + pool->series_firing >= pool->config.max_timers)
        return TPOOL_FULL;
    tpool_status status = tpool__ensure_keeper(pool);
    if (status == TPOOL_OK)
        status = tpool__adopt(pool, request,
                              timer->period ? JOB_TIMER | JOB_SERIES | JOB_MANAGED : JOB_TIMER);
    if (status != TPOOL_OK || request->group_stopped)
        return status;
    if (timer->period)
        job_series(request->work.job)->timer = *timer;
    arm(pool, request->work.job, due);
    return TPOOL_OK;
}

tpool_status tpool_schedule_sized(tpool *pool, const tpool_task *task, size_t task_size,
                                  const tpool_timer *timer, size_t timer_size,
                                  tpool_future **future)
{
    tpool_task own_task;
    tpool_timer own_timer;
    struct request request;
    tpool_status status =
        tpool__prepare_request(&request, pool, task, task_size, &own_task, future);
    if (status != TPOOL_OK)
        return status;
    if (!timer || !abi_copy(&own_timer, sizeof own_timer, timer, timer_size) ||
        !is_valid_timer(&own_timer))
        return TPOOL_INVALID;
    tpool__identify_submitter(&request, pool);
    tpool__time due = time_add(tpool__now(), own_timer.delay);

    /* A waiting timer changes nothing that the pool would have to settle. */
    tpool__mutex_lock_patiently(&pool->lock);
    status = add_timer(pool, &request, &own_timer, due);
    if (status != TPOOL_OK)
        striped_add(&pool->refusals, 1);
    if (status == TPOOL_OK && request.group_stopped) {
        tpool__pool_enter_locked(pool);
        tpool__end_timer(pool, request.work.job);
        tpool__pool_leave(pool);
    } else {
        tpool__mutex_unlock(&pool->lock);
    }
    return status;
}

bool tpool_future_run_now(tpool_future *future)
{
    struct job *job = job_of_future(future);
    if (!job || pool_is_inherited(job->pool) || !(job->flags & JOB_TIMER))
        return false;
    /* Once fired, the job may end and its future be freed at any moment. */
    tpool *pool = job->pool;
    tpool__pool_lock(pool);
    bool waiting = job->place == PLACE_WHEEL;
    if (waiting) {
        if (job->flags & JOB_SERIES)
            job_series(job)->planned = time_min(job_series(job)->planned, tpool__now());
        fire(pool, job);
        tpool__keeper_grow(pool);
    }
    tpool__pool_unlock(pool);
    return waiting;
}
