/* The thread that sleeps until the next timer or expiry. It never runs a task or waits for room. */
#include "keeper.h"

#include "admission.h"
#include "deadline.h"
#include "run.h"
#include "threads.h"

/* Waking takes about this long, so the keeper asks to be woken early and spins away the rest. */
#define WAKE_LATENCY TPOOL_US(20)
enum {
    TIMERS_PER_LOCK = 256
};

void tpool__keeper_wake(tpool *pool, tpool__time time)
{
    struct keeper *keeper = pool->keeper;
    if (keeper && time < keeper->asleep_until) {
        keeper->asleep_until = 0;
        tpool__signal_post(&keeper->thread->signal);
    }
}

void tpool__keeper_grow(tpool *pool)
{
    if (tpool__wants_worker(pool) || pool->starting > 0)
        tpool__keeper_wake(pool, 0);
}

void tpool__watch_expiry(tpool *pool, struct job *job, tpool__time due)
{
    job_timed(job)->node.due = due;
    tpool__wheel_insert(&pool->keeper->expiries, &job_timed(job)->node);
    tpool__keeper_wake(pool, due);
}

void tpool__forget_expiry(tpool *pool, struct job *job)
{
    tpool__wheel_remove(&pool->keeper->expiries, &job_timed(job)->node);
}

static bool expire_one(tpool *pool, tpool__time now)
{
    struct wheel_node *node = tpool__wheel_first_due(&pool->keeper->expiries, now);
    if (!node)
        return false;
    struct work work = work_of_job(job_of_node(node));
    tpool__pool_freeze(pool);
    tpool__withdraw(pool, work);
    tpool__end_dropped(pool, work, TPOOL_EXPIRED);
    return true;
}

/* Due timers normally wait for a task to finish. With no thread or no memory, none may. */
static bool must_retry(tpool *pool)
{
    if (pool->due_timers == 0)
        return tpool__wants_worker(pool);
    return pool->starting > 0 || tpool__wants_worker(pool) ||
           (pool->in_line > 0 && pool_has_room(pool, NULL));
}

/* A shutdown must not wait for ever for a thread that will not start. */
static bool abandon_due_timer(tpool *pool)
{
    if (pool->phase == PHASE_OPEN || pool->threads + pool->starting > 0 || pool->blocked > 0)
        return false;
    struct job *job = tpool__any_due_timer(pool);
    return job && tpool__cancel_waiting(pool, job);
}

static void keeper_sleep(tpool *pool, tpool__time until)
{
    struct keeper *keeper = pool->keeper;
    keeper->asleep_until = until;
    tpool__pool_unlock(pool);
    tpool_duration lead = pool->may_spin && until != TPOOL_FOREVER ? WAKE_LATENCY : 0;
    if (until > lead && !tpool__signal_wait(&keeper->thread->signal, until - lead))
        while (tpool__now() < until)
            tpool__relax(8);
    tpool__pool_lock(pool);
    keeper->asleep_until = 0;
}

static void keep_time(tpool *pool)
{
    struct keeper *keeper = pool->keeper;
    while (!pool_is_drained(pool)) {
        tpool__time now = tpool__now();
        bool more = tpool__fire_timers(pool, now, TIMERS_PER_LOCK);
        tpool__serve_line(pool, NULL);
        tpool__grow(pool, DONT_WAIT_FOR_HOOK);
        if (abandon_due_timer(pool) || expire_one(pool, now))
            continue;
        tpool__time until =
            time_min(tpool__wheel_next(&keeper->timers), tpool__wheel_next(&keeper->expiries));
        if (must_retry(pool))
            until = time_min(until, time_add(now, KEEPER_RETRY_DELAY));
        keeper_sleep(pool, more ? 0 : until);
    }
}

static void *keeper_main(void *arg)
{
    struct worker *thread = arg;
    tpool *pool = thread->pool;
    tpool__worker_adopt(thread, "-timer");
    tpool__thread_be_punctual();
    tpool__pool_lock(pool);
    keep_time(pool);
    tpool__dealloc(pool->keeper);
    pool->keeper = NULL;
    tpool__worker_exit(thread);
    return NULL;
}

/* Starting it runs none of the factory's code, and so needs no unlock. */
tpool_status tpool__ensure_keeper(tpool *pool)
{
    if (pool->keeper)
        return TPOOL_OK;
    struct keeper *keeper = tpool__alloc(sizeof *keeper);
    struct worker *thread = keeper ? tpool__worker_new(pool) : NULL;
    if (!thread) {
        tpool__dealloc(keeper);
        return TPOOL_NO_MEMORY;
    }
    tpool_thread_factory plain = {.stack_size = pool->config.factory.stack_size};
    if (!tpool__thread_start(&thread->thread, &plain, keeper_main, thread)) {
        tpool__worker_never_started(thread);
        tpool__dealloc(keeper);
        return TPOOL_NO_THREAD;
    }
    keeper->thread = thread;
    keeper->asleep_until = 0;
    tpool__time now = tpool__now();
    tpool__wheel_init(&keeper->timers, now);
    tpool__wheel_init(&keeper->expiries, now);
    pool->keeper = keeper;
    return TPOOL_OK;
}
