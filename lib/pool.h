/* The pool's state and its lock. docs/design.md explains the whole.
 *
 * Locks, in order: a pool's, then a group's. No thread holds two pools' locks, or runs the user's
 * code under either. Fields are tagged with what guards them:
 *
 *   C  constant after tpool_new
 *   P  the pool's lock
 *   S  a snapshot of the take word, read under the lock. Workers go on without the lock, so it may
 *      overstate the unfinished work, and never understates it. Writing it needs pool_freeze.
 *
 * Whoever holds the lock just changes the state. Unlocking works out what follows (settle.c): who
 * is admitted, who is woken, and what the paths without the lock may do until next time. */
#ifndef TPOOL_POOL_H
#define TPOOL_POOL_H

#include "backlog.h"
#include "counter.h"
#include "frame.h"
#include "take_word.h"

enum phase {
    PHASE_OPEN,
    PHASE_DRAINING, /* tpool_shutdown */
    PHASE_STOPPING, /* tpool_shutdown_now */
    PHASE_ENDING,   /* in on_terminated */
    PHASE_ENDED,
};

enum {
    DROP_REASONS = TPOOL_SHED - TPOOL_CANCELLED + 1
};

struct tpool {
    /* The submitters' cache lines. */
    tpool__mutex lock;
    uint64_t quick_until;    /* P: below this ring tail, a submit has nothing to decide */
    tpool__atomic full_at;   /* if not 0, a take word at which a plain submit is simply refused */
    uint64_t accepted;       /* P */
    struct link stalls;      /* P: see stall.h */
    struct slab_cursor slab; /* P */
    struct backlog backlog;  /* P; the ring's head is S */

    /* Unfinished tasks that have left the backlog. */
    uint64_t word;      /* S */
    unsigned running;   /* S */
    unsigned finishing; /* S */
    size_t nested;      /* P: run by a worker that waits for them; these hold a place too */
    size_t by_callers;  /* P */
    size_t notifying;   /* P: in done, and not counted in finishing */

    /* Threads. All P. */
    unsigned threads;      /* workers that take tasks */
    unsigned starting;     /* workers that may yet fail */
    unsigned parked;       /* the part of threads that is in idle */
    unsigned waking;       /* taken from idle, and not yet back at the lock */
    unsigned stalled;      /* asleep in a stall */
    unsigned alive;        /* every thread that may still run the user's code */
    unsigned starters;     /* threads that are starting a worker */
    unsigned knocking;     /* submitters whose room depends on a thread that is starting */
    unsigned listening;    /* the part of knocking that any room will do for */
    bool helpers_outdated; /* something changed that waiting workers need not act on yet */
    struct link workers;
    struct link idle;         /* the newest is last */
    struct worker *unjoined;  /* the last thread to leave; the next one joins it */
    tpool__time restart_at;   /* after a failed start, the pool's own threads wait until then */
    uint64_t workers_started; /* numbers their names */

    /* Waiting for room or for a time. All P. */
    struct link line; /* blocked submitters and due timers, first come first served */
    size_t in_line;
    size_t blocked, due_timers; /* in that line or a lane's */
    size_t impatient;           /* submitters that must hear of every freed place */
    size_t timers;              /* in the wheel or a line */
    size_t series_firing;       /* queued or running */
    struct keeper *keeper;      /* NULL until there is a timer or an expiry */
    struct link lanes;

    /* Life cycle. All P. */
    enum phase phase;
    bool paused;
    bool orphaned;        /* the last user frees the pool */
    size_t users;         /* threads, and calls that may let go of the lock midway */
    size_t in_on_full;    /* calls of on_full, which termination waits for */
    struct link sleepers; /* woken by tpool__pool_announce */
    size_t idle_waiters;
    uint64_t times_idle;
    struct link stoppable; /* frames */

    /* Statistics. All P. */
    unsigned peak_threads;
    size_t peak_queued;
    uint64_t failed, dropped[DROP_REASONS];

    tpool_config config; /* P as far as block_timeout, then C */
    size_t room;         /* P: max_threads + queue_capacity, saturated */

    char before_constants[TPOOL__APART];
    uint64_t fork_count;       /* C */
    bool manages_all;          /* C: every task needs a managed job */
    bool may_spin;             /* C */
    bool has_hooks;            /* C */
    struct timing *timing;     /* C, pointing to P; NULL unless tasks are timed */
    tpool__atomic shown_phase; /* phase, for readers without the lock */
    sigset_t signal_mask;      /* C */

    char before_take[TPOOL__APART];
    tpool__atomic take; /* see take_word.h */
    char before_holders[TPOOL__APART];
    tpool__atomic holders; /* of this memory: the pool itself, slabs, lone jobs and lanes */
    struct spare_slabs spare_slabs;
    char before_refusals[TPOOL__APART];
    struct striped_counter refusals;
    char before_name[TPOOL__APART];
    char name[];
};

/* settle.c. Locking renews the snapshot, and unlocking settles. */
void tpool__pool_lock(tpool *pool);
void tpool__pool_unlock(tpool *pool);
/* Renews the snapshot, for a caller that locked the mutex itself. */
void tpool__pool_observe(tpool *pool);
/* Makes the snapshot exact until the next unlock. */
void tpool__pool_freeze(tpool *pool);
bool tpool__pool_is_idle(const tpool *pool);

/* pool.c. Entering locks, and keeps the pool from being freed until leaving, which unlocks. */
void tpool__pool_enter(tpool *pool);
void tpool__pool_enter_locked(tpool *pool); /* for a caller that locked the mutex itself */
void tpool__pool_leave(tpool *pool);
/* Leaving in two steps, for a thread that has something to do in between. */
void tpool__pool_end_if_done(tpool *pool);
bool tpool__pool_drop_user(tpool *pool);
void tpool__pool_destroy(tpool *pool);
void tpool__pool_release(tpool *pool);
/* Unlocks, sleeps until an announcement or the deadline, and locks. */
void tpool__pool_await(tpool *pool, tpool__time deadline);
void tpool__pool_announce(tpool *pool);

static inline void pool_retain(tpool *pool)
{
    tpool__add(&pool->holders, 1, memory_order_relaxed);
}

/* In a forked child the lock may be held by a thread that does not exist. */
static inline bool pool_is_inherited(const tpool *pool)
{
    return pool->fork_count != tpool__fork_count();
}

static inline bool pool_is_frozen(const tpool *pool)
{
    return (pool->word & TAKE_GATED) != 0;
}

static inline size_t size_add(size_t a, size_t b)
{
    return b < SIZE_MAX - a ? a + b : SIZE_MAX;
}

/* The tasks that count against max_threads + queue_capacity. */
static inline size_t pool_placed(const tpool *pool)
{
    return backlog_outside_lanes(&pool->backlog) + pool->running + pool->nested;
}

/* The places that the threads which exist provide. */
static inline size_t pool_places(const tpool *pool)
{
    if (pool->threads >= pool->config.max_threads)
        return pool->room;
    return pool->threads ? size_add(pool->threads, pool->config.queue_capacity) : 0;
}

/* How many workers could be in use now. */
static inline size_t pool_load(const tpool *pool)
{
    return backlog_runnable(&pool->backlog) + pool->running + pool->finishing;
}

static inline bool pool_is_open_to(const tpool *pool, bool own_task)
{
    return pool->phase == PHASE_OPEN || (pool->phase == PHASE_DRAINING && own_task);
}

static inline bool pool_starts_tasks(const tpool *pool)
{
    return !pool->paused && pool->phase < PHASE_STOPPING;
}

static inline bool pool_has_no_tasks(const tpool *pool)
{
    return (backlog_count(&pool->backlog) | pool->running | pool->finishing | pool->nested |
            pool->by_callers | pool->notifying | pool->due_timers) == 0;
}

/* Nothing is left and nothing can come. */
static inline bool pool_is_drained(const tpool *pool)
{
    return pool->phase != PHASE_OPEN && pool_has_no_tasks(pool) && pool->timers == 0;
}

#endif
