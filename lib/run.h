/* Running a task, and ending it: its place and the counters, then done, its future, its group. */
#ifndef TPOOL_RUN_H
#define TPOOL_RUN_H

#include "future.h"
#include "group.h"
#include "pool.h"
#include "stop.h"

int tpool__run_with_hooks(const tpool *pool, struct work work);

static TPOOL__INLINE int run_body(struct tpool__frame *frame, struct work work)
{
    int result = TPOOL__UNLIKELY(frame->pool->has_hooks) ? tpool__run_with_hooks(frame->pool, work)
                                                         : work.run(work.arg);
    if (TPOOL__UNLIKELY(frame->has_on_stop))
        tpool__clear_on_stop(frame);
    return result;
}

/* Leaves the frame set for the job's done. */
static TPOOL__INLINE int run_in_frame(struct tpool__frame *frame, struct work work)
{
    frame_set_job(frame, work.job);
    int result = run_body(frame, work);
    frame->kind = FRAME_DONE;
    return result;
}

/* The last steps of a job's end. It may be gone as soon as that is published, so a group first
 * takes a hold of its own. */
static TPOOL__INLINE void resolve_job(struct job *job, tpool_status outcome, int result,
                                      struct slab_debt *debt)
{
    bool in_group = job->group != NULL, has_future = job->flags & JOB_HAD_FUTURE;
    if (has_future && in_group)
        tpool__add(&job_slab(job)->holders, 1, memory_order_relaxed);
    if (has_future ? !tpool__future_resolve(job, job_ending(outcome, result)) : !in_group)
        job_free_later(job, debt);
    if (in_group && !tpool__group_member_ended(job, outcome, result))
        job_free_later(job, debt);
}

void tpool__step_under_lock(tpool *pool, uint64_t from, uint64_t to);

/* A worker moves from running to finishing, or from either to 0. Needs the lock not held. */
static TPOOL__INLINE void step_down(tpool *pool, uint64_t from, uint64_t to)
{
    uint64_t word = tpool__load(&pool->take, memory_order_relaxed);
    while (TPOOL__LIKELY(!(word & TAKE_GATED)))
        if (tpool__cas(&pool->take, &word, word - from + to))
            return;
    tpool__step_under_lock(pool, from, to);
}

/* These need the lock, and may let go of it meanwhile, which ends a freeze. */
/* For the task that a worker has run in its frame, and that still counts as running. */
void tpool__end_on_worker(struct tpool__frame *frame, int result);
/* For a job just taken by a worker that is waiting for it. */
void tpool__run_nested(struct worker *worker, struct job *job);
/* For a task just adopted, which never had a place. */
void tpool__run_on_caller(tpool *pool, struct work work);
/* Counts and ends a task that was withdrawn, or that never had a place. */
void tpool__end_dropped(tpool *pool, struct work work, tpool_status why);
/* Ends a timer that is in no wheel or line, and whose firing is not counted as a task. */
void tpool__end_timer(tpool *pool, struct job *job);

/* Under the lock. Whether a task, with or without a job, has nobody to call or to wake, and so ends
 * without the lock being let go. */
bool tpool__ends_quietly(const tpool *pool, const struct job *job, tpool_status outcome);
/* The pool must be entered. Ends a job that is waiting, and says whether it was. */
bool tpool__cancel_waiting(tpool *pool, struct job *job);

#endif
