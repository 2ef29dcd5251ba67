/* Every accepted task that has not started, and the order in which they leave. It knows no limits
 * but the lanes' on running tasks. Guarded by the pool's lock; whatever takes a task out also needs
 * the pool frozen, because workers claim from the ring without the lock. */
#ifndef TPOOL_BACKLOG_H
#define TPOOL_BACKLOG_H

#include "job.h"
#include "ring.h"

enum {
    LEVEL_LOW,
    LEVEL_NORMAL,
    LEVEL_HIGH,
    LEVELS
};

/* In the ring, arg is a job. Anything above these is a plain task's function. */
enum {
    SLOT_MANAGED_JOB = SLOT_FIRST_TAG,
    SLOT_JOB
};

/* A task in hand. A plain one has no job. */
struct work {
    tpool_fn run;
    void *arg;
    struct job *job;
};

struct tpool_lane {
    tpool *pool;
    size_t max_active;
    size_t limit;      /* on unfinished */
    size_t unfinished; /* queued or running */
    size_t queued;
    size_t active;        /* running, or still announcing its end */
    size_t ready;         /* the part of queued that may start now */
    size_t stalled_slots; /* the part of active that is blocked submitting to this lane */
    size_t holders;       /* the handle, and jobs */
    struct link queue;
    struct link line; /* as the pool's */
    struct link turn; /* in backlog.turns while ready */
    struct link in_pool;
};

struct backlog {
    struct ring ring;          /* normal priority */
    struct link lists[LEVELS]; /* the other two */
    size_t listed[LEVELS];
    unsigned passed_over[LEVELS];
    size_t in_lanes, ready_in_lanes;
    struct link turns; /* lanes that are ready, and ring_turn */
    struct link ring_turn;
    struct link by_age; /* the managed jobs, wherever they wait */
};

bool tpool__backlog_init(struct backlog *backlog);
/* A task that goes in the ring needs tpool__ring_reserve first. */
void tpool__backlog_push(struct backlog *backlog, struct work work);
bool tpool__backlog_holds(const struct backlog *backlog, struct job *job);
/* The task is a job that the backlog holds, or a plain task at the front. */
void tpool__backlog_remove(struct backlog *backlog, struct work work);

/* These leave the task in place. */
/* The one to start next; uses up a turn. backlog_runnable must not be 0. */
struct work tpool__backlog_next(struct backlog *backlog);
/* The oldest of a level that is not empty, leaving lanes aside. */
struct work tpool__backlog_front(struct backlog *backlog, unsigned level);
struct work tpool__backlog_lane_front(const tpool_lane *lane);
/* The oldest managed job, or NULL. */
struct job *tpool__backlog_oldest(const struct backlog *backlog);

/* Call after changing lane->active. */
void tpool__backlog_review_lane(struct backlog *backlog, tpool_lane *lane);

static inline struct work work_of_job(struct job *job)
{
    return (struct work){job->run, job->arg, job};
}

static inline struct work work_of_entry(struct entry entry)
{
    if (entry.what <= SLOT_JOB)
        return work_of_job(entry.arg);
    return (struct work){(tpool_fn)entry.what, entry.arg, NULL};
}

static inline size_t backlog_at_level(const struct backlog *backlog, unsigned level)
{
    return level == LEVEL_NORMAL ? ring_count(&backlog->ring) : backlog->listed[level];
}

static inline size_t backlog_outside_lanes(const struct backlog *backlog)
{
    return ring_count(&backlog->ring) + backlog->listed[LEVEL_LOW] + backlog->listed[LEVEL_HIGH];
}

static inline size_t backlog_runnable(const struct backlog *backlog)
{
    return backlog_outside_lanes(backlog) + backlog->ready_in_lanes;
}

static inline size_t backlog_count(const struct backlog *backlog)
{
    return backlog_outside_lanes(backlog) + backlog->in_lanes;
}

/* Whether the next task is always the ring's head, so that workers need no lock to choose. */
static inline bool backlog_is_only_ring(const struct backlog *backlog)
{
    return (backlog->listed[LEVEL_LOW] | backlog->listed[LEVEL_HIGH] | backlog->ready_in_lanes) ==
           0;
}

#endif
