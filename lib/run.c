#include "run.h"

#include "admission.h"
#include "future.h"
#include "group.h"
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

static void describe_job(struct tpool__frame *frame, struct job *job)
{
    frame->job = job;
    frame->group = job ? job->group : NULL;
    frame->lane = job_lane(job);
}

static struct ending run_in_frame(struct tpool__frame *frame, struct work work)
{
    describe_job(frame, work.job);
    int result = run_body(frame, work);
    frame->kind = FRAME_DONE;
    return (struct ending){result == 0 ? TPOOL_OK : TPOOL_FAILED, result};
}

static bool has_callback(const tpool *pool, struct work work, struct ending ending)
{
    return (work.job && work.job->done) ||
           (ending.outcome >= TPOOL_CANCELLED && pool->config.on_drop);
}

static void call_back(const tpool *pool, struct work work, struct ending ending)
{
    if (work.job && work.job->done)
        work.job->done(work.arg, ending.outcome, ending.result);
    else if (has_callback(pool, work, ending))
        pool->config.on_drop(work.run, work.arg, ending.outcome, pool->config.context);
}

/* The job may be gone as soon as its end is published, so a group first takes a hold of its own. */
static void resolve(struct tpool__frame *frame, struct job *job, struct ending ending)
{
    frame->job = NULL;
    tpool_group *group = job->group;
    if (job->flags & JOB_HAD_FUTURE) {
        if (group)
            tpool__add(&job_slab(job)->holders, 1, memory_order_relaxed);
        if (!tpool__future_resolve(job, job_ending(ending.outcome, ending.result)))
            tpool__job_free(job);
    } else if (!group) {
        tpool__job_free(job);
    }
    if (group)
        tpool__group_member_ended(job, ending.outcome, ending.result);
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

/* Lowers the take word's counts without the lock, unless it is gated. */
static bool try_step(tpool *pool, uint64_t from, uint64_t to)
{
    uint64_t word = tpool__load(&pool->take, memory_order_relaxed);
    while (!(word & TAKE_GATED))
        if (tpool__cas(&pool->take, &word, word - from + to))
            return true;
    return false;
}

static void stop_finishing(tpool *pool)
{
    if (try_step(pool, TAKE_FINISHING, 0))
        return;
    tpool__pool_lock(pool);
    tpool__pool_freeze(pool);
    pool->finishing--;
    tpool__pool_unlock(pool);
}

/* The worker stays counted as busy only while the user's code may run. It is free again before the
 * future resolves, so that whoever waited finds it idle. */
static void end_on_worker(tpool *pool, struct tpool__frame *frame, struct work work,
                          struct ending ending)
{
    struct job *job = work.job;
    bool may_cancel_others = job->flags & JOB_MAY_STOP_GROUP;
    bool stays_busy = job->done || may_cancel_others || (job->flags & JOB_SERIES);
    if ((job->flags & JOB_MANAGED) || ending.outcome != TPOOL_OK ||
        !try_step(pool, TAKE_RUNNING, stays_busy ? TAKE_FINISHING : 0)) {
        tpool__pool_lock(pool);
        tpool__pool_freeze(pool);
        pool->running--;
        bool ends = book_run(pool, job, &ending);
        pool->finishing += ends && stays_busy;
        tpool__pool_unlock(pool);
        if (!ends)
            return;
    }
    call_back(pool, work, ending);
    if (stays_busy && !may_cancel_others)
        stop_finishing(pool);
    resolve(frame, job, ending);
    if (may_cancel_others)
        stop_finishing(pool);
    if (frame->lane) {
        tpool__pool_lock(pool);
        leave_lane(frame->lane);
        tpool__pool_unlock(pool);
    }
}

void tpool__run_on_worker(struct worker *worker, struct tpool__frame *frame, struct job *job)
{
    struct work work = work_of_job(job);
    struct ending ending = run_in_frame(frame, work);
    /* The step that uncounts the task releases this. */
    tpool__store(&worker->resolving, 1, memory_order_relaxed);
    end_on_worker(frame->pool, frame, work, ending);
    tpool__store(&worker->resolving, 0, memory_order_release);
    describe_job(frame, NULL);
    frame->kind = FRAME_TASK;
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
    struct ending ending = run_in_frame(frame, work);
    tpool__pool_lock(pool);
    --*count;
    if (book_run(pool, work.job, &ending)) {
        if (work.job)
            announce_end(pool, frame, work, ending);
        if (frame->lane)
            leave_lane(frame->lane);
    }
    frame_pop(frame);
}

void tpool__run_nested(tpool *pool, struct job *job)
{
    struct tpool__frame frame;
    frame_push(&frame, pool, FRAME_TASK);
    frame.worker_data = frame.worker->data;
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
    if (!work.job && !has_callback(pool, work, ending))
        return;
    struct tpool__frame frame;
    frame_push(&frame, pool, FRAME_DONE);
    describe_job(&frame, work.job);
    if (frame.lane)
        tpool__lane_release(frame.lane);
    frame.lane = NULL; /* it holds no slot there */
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
