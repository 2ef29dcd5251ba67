/* The record of a task that needs more than a function and its argument. It is also the future.
 *
 * A job is as large as its flags require: struct job, timed_job, managed_job or series_job, each
 * beginning with the one before. The smallest are cut from slabs. A slab belongs to one pool and at
 * most one group, and keeps the memory of both alive; a group finds its members by its slabs.
 *
 * Fields are set before the job is published, and then constant, unless tagged:
 *   P  guarded by the pool's lock      G  guarded by the group's lock */
#ifndef TPOOL_JOB_H
#define TPOOL_JOB_H

#include "wheel.h"

enum job_flag {
    JOB_TIMER = 1,
    JOB_MANAGED = 2,    /* starts and finishes under the pool's lock */
    JOB_SERIES = 4,     /* a periodic timer; always managed */
    JOB_HAD_FUTURE = 8, /* else nobody looks at its state after it ends */
    JOB_KEEPS_RESULT = 16,
    JOB_MAY_STOP_GROUP = 32,
};

enum job_place {
    PLACE_NONE,
    PLACE_WHEEL, /* a timer that is not yet due */
    PLACE_LINE,  /* a due timer that waits for room */
    PLACE_RING,  /* or since claimed by a worker without the lock: ask the ring */
    PLACE_LIST,  /* the queue of a priority or of a lane */
};

/* job.state holds the result in its low half, then the outcome and these. Whoever sets JOB_ENDED or
 * clears JOB_HELD, whichever is later, frees the job. */
enum {
    JOB_OUTCOME_SHIFT = 32
};
#define JOB_ENDED (UINT64_C(1) << 40)
#define JOB_HELD (UINT64_C(1) << 41)    /* the future has not been freed */
#define JOB_WATCHED (UINT64_C(1) << 42) /* someone sleeps on it: end it under the pool's lock */
#define JOB_STOP (UINT64_C(1) << 43)

struct future_waiter;

struct job {
    tpool__atomic state;
    tpool_fn run;
    void *arg;
    void (*done)(void *arg, tpool_status outcome, int result);
    tpool *pool;
    tpool_group *group;
    union {
        struct future_waiter *waiters; /* P, until it ends */
        struct job *next_result;       /* G, afterwards */
    };
    uint32_t position; /* P: in the ring */
    uint8_t place;     /* P */
    uint8_t flags;
    uint8_t slab_index; /* counted from 1; 0 for a job allocated alone */
    uint8_t level;      /* its priority, counted from the lowest */
};

struct timed_job {
    struct job job;
    struct wheel_node node; /* P: a waiting timer's, or a queued task's expiry */
};

struct managed_job {
    struct timed_job timed;
    struct link in_queue; /* P: with PLACE_LIST */
    struct link by_age;   /* P: while queued */
    tpool__time since;    /* P: when it was queued; then, when it started */
    tpool_duration expire_after;
    tpool_lane *lane;
};

struct series_job {
    struct managed_job managed;
    tpool_timer timer;
    tpool__time planned;  /* P: the tick that it waits for, or is running */
    uint64_t missed;      /* P: since its last run began */
    uint64_t missed_told; /* what its current run sees */
};

/* Its jobs follow it in memory. An unused one has no run. */
struct slab {
    tpool__atomic holders; /* one for each job that is unused or not yet freed, and pins */
    struct link in_group;  /* G */
    tpool *pool;
    tpool_group *group;
    void *memory;
    size_t count;
    struct slab *next_spare;
};

/* The unused part of a slab. Guarded like the pool or group that it is in. */
struct slab_cursor {
    struct slab *slab; /* NULL when nothing is left */
    uint32_t used;
    uint32_t last_count; /* slabs start small and double */
};

/* Freed slabs of the largest size, which a pool uses again: the allocator is slow with memory that
 * one thread takes and another gives back. Anyone pushes, and only the pool's lock holder pops. */
struct spare_slabs {
    tpool__atomic top, count;
};

/* Holds on one slab that a worker has yet to release, so that it does so once for many jobs. */
struct slab_debt {
    struct slab *slab;
    uint64_t holders;
};

/* A zeroed job with its pool, group and flags set, or NULL. The cursor may be NULL. */
struct job *tpool__job_new(struct slab_cursor *cursor, tpool *pool, tpool_group *group,
                           unsigned flags);
void tpool__job_free(struct job *job);
/* Neither may be called under the lock of the slab's group. */
void tpool__slab_release(struct slab *slab, uint64_t holders);
void tpool__slab_cursor_close(struct slab_cursor *cursor);
void tpool__free_spare_slabs(struct spare_slabs *spares);

static inline struct job *slab_jobs(struct slab *slab)
{
    return (struct job *)(slab + 1);
}

static inline struct slab *job_slab(struct job *job)
{
    return (struct slab *)(job - (job->slab_index - 1)) - 1;
}

static inline void slab_debt_pay(struct slab_debt *debt)
{
    if (debt->slab)
        tpool__slab_release(debt->slab, debt->holders);
    *debt = (struct slab_debt){0};
}

static inline void job_free_later(struct job *job, struct slab_debt *debt)
{
    if (!job->slab_index) {
        tpool__job_free(job);
        return;
    }
    if (debt->slab != job_slab(job)) {
        slab_debt_pay(debt);
        debt->slab = job_slab(job);
    }
    debt->holders++;
}

static inline struct timed_job *job_timed(struct job *job)
{
    return (struct timed_job *)job;
}

static inline struct managed_job *job_managed(struct job *job)
{
    TPOOL__ASSERT(job->flags & JOB_MANAGED);
    return (struct managed_job *)job;
}

static inline struct series_job *job_series(struct job *job)
{
    TPOOL__ASSERT(job->flags & JOB_SERIES);
    return (struct series_job *)job;
}

static inline struct job *job_of_node(struct wheel_node *node)
{
    return &CONTAINER_OF(node, struct timed_job, node)->job;
}

static inline tpool_lane *job_lane(struct job *job)
{
    return job && (job->flags & JOB_MANAGED) ? job_managed(job)->lane : NULL;
}

static inline bool job_has(const struct job *job, uint64_t state_bit)
{
    return (tpool__load(&job->state, memory_order_acquire) & state_bit) != 0;
}

static inline uint64_t job_ending(tpool_status outcome, int result)
{
    return JOB_ENDED | (uint64_t)outcome << JOB_OUTCOME_SHIFT | (uint32_t)result;
}

static inline tpool_status state_outcome(uint64_t state)
{
    return (tpool_status)(uint8_t)(state >> JOB_OUTCOME_SHIFT);
}

static inline int state_result(uint64_t state)
{
    return (int)(uint32_t)state;
}

#endif
