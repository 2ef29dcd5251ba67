/* Running a task, and ending it: its place and the counters, then done, its future, its group. */
#ifndef TPOOL_RUN_H
#define TPOOL_RUN_H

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

/* Without the lock, for a job that the take word counts as running. */
void tpool__run_on_worker(struct worker *worker, struct tpool__frame *frame, struct job *job);

/* These need the lock, let go of it meanwhile, and return with the pool no longer frozen. */
/* For a job just taken by a worker that is waiting for it. */
void tpool__run_nested(tpool *pool, struct job *job);
/* For a task just adopted, which never had a place. */
void tpool__run_on_caller(tpool *pool, struct work work);
/* Counts and ends a task that was withdrawn, or that never had a place. */
void tpool__end_dropped(tpool *pool, struct work work, tpool_status why);
/* Ends a timer that is in no wheel or line, and whose firing is not counted as a task. */
void tpool__end_timer(tpool *pool, struct job *job);

/* The pool must be entered. Ends a job that is waiting, and says whether it was. */
bool tpool__cancel_waiting(tpool *pool, struct job *job);

#endif
