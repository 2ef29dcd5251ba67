#include "run.h"

#include "admission.h"
#include "keeper.h"
#include "threads.h"
#include "timing.h"

struct ending {
    tpool_status outcome;
    int result;
};

int tpool__run_with_hooks(const tpool *pool, struct work work)
{
    const tpool_config *config = &pool->config;
    if (config->before_task)
        config->before_task(work.run, work.arg, config->context);
    int result = work.run(work.arg);
    if (config->after_task)
        config->after_task(work.run, work.arg, result, config->context);
    return result;
}

static struct ending ending_of(int result)
{
    return (struct ending){result == 0 ? TPOOL_OK : TPOOL_FAILED, result};
}

static bool has_callback(const tpool *pool, const struct job *job, tpool_status outcome)
{
    return (job && job->done) || (outcome >= TPOOL_CANCELLED && pool->config.on_drop);
}

bool tpool__ends_quietly(const tpool *pool, const struct job *job, tpool_status outcome)
{
    return !has_callback(pool, job, outcome) && !(job && (job->group || job_has(job, JOB_WATCHED)));
}

static void call_back(const tpool *pool, struct work work, struct ending ending)
{
    if (work.job && work.job->done)
        work.job->done(work.arg, ending.outcome, ending.result);
    else if (has_callback(pool, work.job, ending.outcome))
        pool->config.on_drop(work.run, work.arg, ending.outcome, pool->config.context);
}

static void resolve(struct tpool__frame *frame, struct job *job, struct ending ending)
{
    struct slab_debt debt = {0};
    frame->job = NULL;
    resolve_job(job, ending.outcome, ending.result, &debt);
    slab_debt_pay(&debt);
}

/* Books a run whose place has just been freed. False for a series that goes on. */
static bool book_run(tpool *pool, struct job *job, struct ending *ending)
{
    pool->failed += ending->outcome == TPOOL_FAILED;
    if (!job || !(job->flags & JOB_MANAGED))
        return true;
    tpool_lane *lane = job_lane(job);
    if (pool->timing && job_managed(job)->since != 0)
        tpool__note_run_time(pool, tpool__now() - job_managed(job)->since);
    if (lane)
        tpool__lane_free_place(lane);
    if (!(job->flags & JOB_SERIES))
        return true;
    if (!tpool__series_goes_on(pool, job, &ending->outcome)) {
        ending->result = ending->outcome == TPOOL_FAILED ? ending->result : 0;
        return true;
    }
    if (lane)
        tpool__lane_free_slot(lane);
    return false;
}

static void leave_lane(tpool_lane *lane)
{
    tpool__lane_free_slot(lane);
    tpool__lane_release(lane);
}

void tpool__step_under_lock(tpool *pool, uint64_t from, uint64_t to)
{
    tpool__pool_lock(pool);
    tpool__pool_freeze(pool);
    pool->running -= take_running(from);
    pool->finishing += take_finishing(to) - take_finishing(from);
    tpool__pool_unlock(pool);
}

static bool end_quietly(tpool *pool, struct work work, struct ending ending)
{
    struct job *job = work.job;
    if (!tpool__ends_quietly(pool, job, ending.outcome))
        return false;
    tpool__store(&pool->full_at, 0, memory_order_relaxed); /* the end shows before the unlock */
    if (job && (!(job->flags & JOB_HAD_FUTURE) ||
                !tpool__future_resolve(job, job_ending(ending.outcome, ending.result))))
        tpool__job_free(job);
    return true;
}

/* As in worker.c, the worker is busy only while the user's code may run. */
static void announce_end_on_worker(struct tpool__frame *frame, struct work work,
                                   struct ending ending)
{
    tpool *pool = frame->pool;
    bool may_cancel_others = work.job->flags & JOB_MAY_STOP_GROUP;
    bool busy = may_cancel_others || has_callback(pool, work.job, ending.outcome);
    pool->finishing += busy;
    tpool__store(&frame->worker->resolving, 1, memory_order_relaxed);
    tpool__pool_unlock(pool);
    call_back(pool, work, ending);
    if (busy && !may_cancel_others)
        step_down(pool, TAKE_FINISHING, 0);
    resolve(frame, work.job, ending);
    if (may_cancel_others)
        step_down(pool, TAKE_FINISHING, 0);
    tpool__store(&frame->worker->resolving, 0, memory_order_release);
    tpool__pool_lock(pool);
}

void tpool__end_on_worker(struct tpool__frame *frame, int result)
{
    tpool *pool = frame->pool;
    struct work work = frame->job ? work_of_job(frame->job) : (struct work){0};
    struct ending ending = ending_of(result);
    tpool__pool_freeze(pool);
    pool->running--;
    if (!book_run(pool, work.job, &ending) || !work.job)
        return;
    if (!end_quietly(pool, work, ending))
        announce_end_on_worker(frame, work, ending);
    if (frame->lane)
        leave_lane(frame->lane);
}

static void announce_end(tpool *pool, struct tpool__frame *frame, struct work work,
                         struct ending ending)
{
    pool->notifying++;
    tpool__pool_unlock(pool);
    call_back(pool, work, ending);
    if (work.job)
        resolve(frame, work.job, ending);
    tpool__pool_lock(pool);
    pool->notifying--;
}

/* count is the pool's count of the tasks that run in this way. */
static void run_inline(struct tpool__frame *frame, struct work work, size_t *count)
{
    tpool *pool = frame->pool;
    ++*count;
    tpool__pool_unlock(pool);
    struct ending ending = ending_of(run_in_frame(frame, work));
    tpool__pool_lock(pool);
    --*count;
    if (book_run(pool, work.job, &ending)) {
        if (!end_quietly(pool, work, ending))
            announce_end(pool, frame, work, ending);
        if (frame->lane)
            leave_lane(frame->lane);
    }
    frame_pop(frame);
}

void tpool__run_nested(struct worker *worker, struct job *job)
{
    tpool *pool = worker->pool;
    struct tpool__frame frame;
    frame_push(&frame, pool, FRAME_TASK);
    frame.worker_data = worker->data;
    run_inline(&frame, work_of_job(job), &pool->nested);
    /* The lane's next task may be ready, and this worker is not free to take it. */
    if (frame.lane)
        tpool__grow(pool, DONT_WAIT_FOR_HOOK);
}

void tpool__run_on_caller(tpool *pool, struct work work)
{
    struct tpool__frame frame;
    frame_push(&frame, pool, FRAME_TASK);
    frame.worker_data = NULL;
    run_inline(&frame, work, &pool->by_callers);
}

static void end_unrun(tpool *pool, struct work work, tpool_status why)
{
    struct ending ending = {why, 0};
    struct job *job = work.job;
    if (job_lane(job))
        tpool__lane_release(job_lane(job));
    if (end_quietly(pool, work, ending))
        return;
    struct tpool__frame frame;
    frame_push(&frame, pool, FRAME_DONE);
    frame.job = job;
    frame.group = job ? job->group : NULL;
    announce_end(pool, &frame, work, ending);
    frame_pop(&frame);
}

void tpool__end_dropped(tpool *pool, struct work work, tpool_status why)
{
    pool->dropped[why - TPOOL_CANCELLED]++;
    if (!work.job || !(work.job->flags & JOB_SERIES) ||
        !tpool__series_goes_on(pool, work.job, &why))
        end_unrun(pool, work, why);
}

void tpool__end_timer(tpool *pool, struct job *job)
{
    end_unrun(pool, work_of_job(job), TPOOL_CANCELLED);
}

bool tpool__cancel_waiting(tpool *pool, struct job *job)
{
    if (job->place == PLACE_WHEEL || job->place == PLACE_LINE) {
        tpool__unschedule(pool, job);
        tpool__end_timer(pool, job);
        return true;
    }
    if (!tpool__backlog_holds(&pool->backlog, job))
        return false;
    tpool__pool_freeze(pool);
    if (!tpool__backlog_holds(&pool->backlog, job))
        return false; /* a worker claimed it since the snapshot */
    tpool__withdraw(pool, work_of_job(job));
    tpool__end_dropped(pool, work_of_job(job), TPOOL_CANCELLED);
    return true;
}
