/* A thread that waits for room, for a future or for a group. When it is one of the pool's own
 * workers the pool keeps track, to let it run what it waits for and to notice a deadlock.
 * Calls need the pool's lock, but for tpool__helper_of and a stall that is not watching. */
#ifndef TPOOL_STALL_H
#define TPOOL_STALL_H

#include "pool.h"

struct stall {
    /* What it waits for; with neither, room. */
    struct job *job;
    tpool_group *group;
    bool any_member; /* of the group will do */

    size_t held;                /* how many of those tasks were last seen behind a lane's limit */
    struct tpool__frame *frame; /* NULL unless the thread is the pool's worker */
    struct link in_pool;
    tpool__signal signal;
    bool poked;        /* something has changed since it last looked */
    bool lacks_memory; /* to help, so its next sleep is short */
    bool asleep;
    bool deadlocked;
};

enum help {
    HELP_RAN,         /* or ended it; the lock was let go */
    HELP_ELSEWHERE,   /* it is not queued, or will come out with no help */
    HELP_HELD,        /* it is behind other tasks of its lane */
    HELP_BEHIND_SELF, /* the calling thread holds all of its lane's slots */
};

/* The pool of which the calling thread is a worker, or NULL. */
tpool *tpool__helper_of(void);

void tpool__stall_init(struct stall *stall, const tpool *pool);
/* From now on changes poke the stall. */
void tpool__stall_watch(tpool *pool, struct stall *stall);
/* Lets go of the lock and sleeps, unless poked since it last returned or began to watch. */
void tpool__stall_sleep(tpool *pool, struct stall *stall, tpool__time deadline);
void tpool__stall_end(struct stall *stall);

void tpool__poke(tpool *pool, struct stall *stall);
/* Pokes the workers that wait for a job or its group; with NULL, all that wait for tasks. */
void tpool__poke_helpers(tpool *pool, const struct job *job);
/* Pokes the workers whose help has become necessary, or else breaks a deadlock if there is one. */
void tpool__review_stalls(tpool *pool);
/* Whether free workers can take every task that may start. If so, stalls that are watching are
 * poked once that ends, and before any deadlock is declared. */
bool tpool__leave_to_free_workers(tpool *pool);

bool tpool__is_behind_self(const tpool *pool, struct job *job);
/* Runs a job on the calling worker, if it is waiting and may start. The stall stops watching. */
enum help tpool__help(tpool *pool, struct stall *stall, struct job *job);

#endif
