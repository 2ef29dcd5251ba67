/* Timers and expiry, and the thread that keeps time for both. A pool has no keeper until it needs
 * one. Every call needs the pool's lock. */
#ifndef TPOOL_KEEPER_H
#define TPOOL_KEEPER_H

#include "pool.h"

#define KEEPER_RETRY_DELAY TPOOL_MS(100)

struct keeper {
    struct worker *thread;
    tpool__time asleep_until; /* 0 while it is awake, or has been posted */
    struct wheel timers;
    struct wheel expiries;
};

/* keeper.c */
tpool_status tpool__ensure_keeper(tpool *pool);
/* Makes the keeper, if there is one, look again no later than this. */
void tpool__keeper_wake(tpool *pool, tpool__time time);
/* Has the keeper start, or see started, the threads that timers fired by someone else need. */
void tpool__keeper_grow(tpool *pool);
void tpool__watch_expiry(tpool *pool, struct job *job, tpool__time due);
void tpool__forget_expiry(tpool *pool, struct job *job);

/* timer.c */
/* Moves up to most timers that are due by now into their lines. True if more may be due. */
bool tpool__fire_timers(tpool *pool, tpool__time now, size_t most);
/* Takes a timer out of the wheel or its line. */
void tpool__unschedule(tpool *pool, struct job *job);
void tpool__series_begin_run(struct job *job, tpool__time now);
/* After a firing ended with *outcome: schedules the next and returns true, or sets *outcome to that
 * of the series. */
bool tpool__series_goes_on(tpool *pool, struct job *job, tpool_status *outcome);

#endif
