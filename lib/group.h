/* A group counts its members in and out. It has no list of them: their jobs are cut from slabs of
 * its own, so a member that simply succeeds costs its worker one atomic addition.
 *
 * Fields are tagged C (constant) or G (guarded by the group's lock). */
#ifndef TPOOL_GROUP_H
#define TPOOL_GROUP_H

#include "job.h"

enum {
    GROUP_OPEN_SLABS = 4,
    GROUP_OUTCOMES = TPOOL_SHED - TPOOL_FAILED + 1
};

/* group.ended holds the count above this bit, which is set while someone sleeps on the group. */
enum {
    GROUP_WATCHED = 1,
    GROUP_ONE_ENDED = 2
};

/* What starts afresh with each round. */
struct round {
    uint64_t joined_before;
    uint64_t unsuccessful[GROUP_OUTCOMES];
    tpool_result first_failure, first_success;
    bool has_success; /* known only with TPOOL_GROUP_STOP_ON_SUCCESS */
};

struct tpool_group {
    tpool__mutex lock;
    tpool__atomic joined;                         /* written under the lock */
    tpool__atomic stopped;                        /* written under the lock */
    bool in_round;                                /* G */
    bool freed;                                   /* G */
    unsigned job_flags;                           /* C */
    tpool_group_stop stop;                        /* C */
    uint64_t fork_count;                          /* C */
    struct link waiters;                          /* G */
    struct slab_cursor cursors[GROUP_OPEN_SLABS]; /* G: for different pools */
    struct link slabs;                            /* G */
    struct link *help_from; /* G: no slab before this one has a member that has yet to start */
    size_t holders;         /* G: the handle, slabs, and calls that let go of the lock */
    struct round round;     /* G */
    struct job *first_result, *last_result; /* G: each with a hold on its slab */
    bool has_pollable;                      /* G */
    bool may_spin;                          /* G: as the pool of its newest member */
    tpool__pollable pollable;

    char before_ended[TPOOL__APART];
    tpool__atomic ended;
};

enum join_terms {
    JOIN_ALWAYS,
    JOIN_UNLESS_STOPPED, /* else TPOOL_CLOSED */
    JOIN_ONLY_IF_STOPPED /* else TPOOL_FULL */
};

/* Under the pool's lock. Makes a member's job, and says whether the group has stopped. */
tpool_status tpool__group_join(tpool_group *group, tpool *pool, unsigned flags,
                               enum join_terms terms, struct job **job, bool *stopped);
/* Under no lock, with a hold on the job's slab. May cancel the other members. True if the group has
 * kept the job, and taken over that hold. */
bool tpool__group_member_ended(struct job *job, tpool_status outcome, int result);

/* Adding needs the group's lock; removing takes it. */
void tpool__group_add_slab(tpool_group *group, struct slab *slab);
void tpool__group_remove_slab(tpool_group *group, struct slab *slab);
/* Drops a hold and the lock, and frees the group if that was the last. */
void tpool__group_unlock_release(tpool_group *group);

/* Under no lock, with a hold on the group. Calls visit, oldest first, for the members that wait in
 * one pool, or with NULL for all that are unfinished; and for some others. Each call has that
 * member's pool entered, and may unlock it meanwhile. Stops when visit returns false. */
void tpool__group_visit(tpool_group *group, const tpool *only,
                        bool (*visit)(struct job *job, void *context), void *context);

/* group_wait.c */
/* Under the group's lock, after a member has ended. */
void tpool__group_wake(tpool_group *group);
/* Whether the group has no result waiting, and no more than so many unfinished members. */
bool tpool__group_has_only(tpool_group *group, size_t members);

static inline bool group_is_inherited(const tpool_group *group)
{
    return group->fork_count != tpool__fork_count();
}

static inline bool group_is_stopped(const tpool_group *group)
{
    return tpool__load(&group->stopped, memory_order_relaxed) != 0;
}

/* Exact under the lock. Without it, 0 means that there were none at some moment during the call. */
static inline uint64_t group_pending(const tpool_group *group)
{
    uint64_t ended = tpool__load(&group->ended, memory_order_acquire) / GROUP_ONE_ENDED;
    return tpool__load(&group->joined, memory_order_relaxed) - ended;
}

#endif
