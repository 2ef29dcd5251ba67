/* The pool's threads: how many it wants, starting them, parking them, and their way out.
 * Calls need the pool's lock, but for adopting and reaping a thread. */
#ifndef TPOOL_THREADS_H
#define TPOOL_THREADS_H

#include "pool.h"

#define RESTART_DELAY TPOOL_MS(100)

enum worker_state {
    WORKER_STARTING,
    WORKER_READY,
    WORKER_FAILED
};

/* Tags as in pool.h. The rest belongs to the worker's own thread. */
struct worker {
    tpool *pool;
    void *data;          /* from on_thread_start */
    struct segment *pin; /* changed under the lock */
    /* Set while the worker resolves a task that the take word no longer counts. */
    tpool__atomic resolving;
    struct tpool__spin_record spin;
    tpool__time idle_since; /* 0 until it first parks after a task */
    tpool__signal signal;
    struct link in_pool;     /* P */
    struct link in_idle;     /* P */
    enum worker_state state; /* P */
    bool starter_waits; /* P: the starter still uses this struct, and may not have set thread */
    uint64_t number;
    tpool__thread thread;
    char apart[TPOOL__APART];
};

/* The load that threads are started for. */
static inline size_t pool_demand(const tpool *pool)
{
    return pool_load(pool) + pool->in_line + pool->knocking;
}

/* The most demand that calls for no further thread. */
size_t tpool__demand_served(const tpool *pool);
bool tpool__wants_worker(tpool *pool);

enum start_wait {
    DONT_WAIT_FOR_HOOK,
    WAIT_FOR_HOOK
};
/* These let go of the lock meanwhile. */
tpool_status tpool__start_worker(tpool *pool, enum start_wait wait);
/* Starts the workers that the pool wants, up to the first failure. */
void tpool__grow(tpool *pool, enum start_wait wait);

/* Waits for news while others start workers. False if the caller must give up, being itself part of
 * a start that they may be waiting for. *give_up is 0 before the first call. */
bool tpool__await_start(tpool *pool, tpool__time *give_up);

/* Sleeps until there may be work. False if the worker should retire instead. */
bool tpool__park(struct worker *worker);
/* The caller posts the worker's signal. */
struct worker *tpool__unpark_newest(tpool *pool);
void tpool__wake_all_workers(tpool *pool);
bool tpool__any_worker_resolving(const tpool *pool);

/* For any thread of the pool's, the keeper too. The new thread counts as alive and as a user. */
struct worker *tpool__worker_new(tpool *pool);
void tpool__worker_never_started(struct worker *worker);
void tpool__worker_adopt(const struct worker *worker, const char *suffix);
/* Unlocks. Afterwards the thread must touch neither the pool nor the worker. */
void tpool__worker_exit(struct worker *worker);
/* Joins and frees a worker that has exited, or NULL. */
void tpool__worker_reap(struct worker *worker);

/* worker.c: takes and runs tasks until the worker retires. Holds the lock before and after. */
void tpool__work(struct worker *worker, struct tpool__frame *frame);

#endif
