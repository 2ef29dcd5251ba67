#include "threads.h"

#include "admission.h"
#include "deadline.h"
#include "keeper.h"
#include "timing.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define HOOK_PATIENCE TPOOL_SEC(5)
enum {
    THREAD_NAME_BYTES = 15
};

size_t tpool__demand_served(const tpool *pool)
{
    const tpool_config *config = &pool->config;
    size_t threads = pool->threads + pool->starting;
    if (threads >= config->max_threads)
        return SIZE_MAX;
    if (threads < config->core_threads || config->core_threads == 0 || config->grow_first)
        return threads;
    size_t served = size_add(threads, config->queue_capacity);
    return served - threads > pool->nested ? served - pool->nested : threads;
}

bool tpool__wants_worker(tpool *pool)
{
    size_t threads = pool->threads + pool->starting;
    if (threads >= pool->config.max_threads || pool->phase >= PHASE_STOPPING)
        return false;
    if (pool_demand(pool) > tpool__demand_served(pool) || (threads == 0 && pool->due_timers > 0))
        return true;
    return pool->config.shed && pool_demand(pool) > threads && tpool__waits_are_long(pool);
}

struct worker *tpool__worker_new(tpool *pool)
{
    struct worker *worker = tpool__alloc_zeroed(sizeof *worker);
    if (!worker)
        return NULL;
    worker->pool = pool;
    tpool__signal_init(&worker->signal);
    list_init(&worker->in_pool);
    list_init(&worker->in_idle);
    pool->alive++;
    pool->users++;
    return worker;
}

static void free_worker(struct worker *worker)
{
    tpool__signal_destroy(&worker->signal);
    tpool__dealloc(worker);
}

void tpool__worker_never_started(struct worker *worker)
{
    worker->pool->alive--;
    worker->pool->users--;
    free_worker(worker);
}

void tpool__worker_reap(struct worker *worker)
{
    if (!worker)
        return;
    tpool__thread_reap(worker->thread);
    free_worker(worker);
}

/* Each thread joins the one that left before it, so joining the last waits for them all. */
void tpool__worker_exit(struct worker *worker)
{
    tpool *pool = worker->pool;
    while (worker->starter_waits)
        tpool__pool_await(pool, TPOOL_FOREVER);
    pool->alive--;
    tpool__pool_end_if_done(pool);
    struct worker *previous = pool->unjoined;
    pool->unjoined = worker;
    bool last = tpool__pool_drop_user(pool);
    tpool__pool_unlock(pool);
    tpool__worker_reap(previous);
    if (last)
        tpool__pool_destroy(pool);
}

void tpool__worker_adopt(const struct worker *worker, const char *suffix)
{
    const tpool_thread_factory *factory = &worker->pool->config.factory;
    size_t suffix_length = strnlen(suffix, THREAD_NAME_BYTES);
    size_t length = strnlen(factory->name, THREAD_NAME_BYTES - suffix_length);
    while (length > 0 && ((unsigned char)factory->name[length] & 0xC0) == 0x80)
        length--; /* not inside a UTF-8 character */
    char name[THREAD_NAME_BYTES + 1] = {0};
    memcpy(name, factory->name, length);
    memcpy(name + length, suffix, suffix_length);
    tpool__thread_adopt(name);
    tpool__thread_mask_signals(factory->signal_mask);
}

static void note_failed_start(tpool *pool)
{
    pool->restart_at = time_add(tpool__now(), RESTART_DELAY);
}

/* Without a start hook, the starter and the worker both call this, and the first one counts. */
static void conclude_start(struct worker *worker, bool ready)
{
    tpool *pool = worker->pool;
    if (worker->state != WORKER_STARTING)
        return;
    worker->state = ready ? WORKER_READY : WORKER_FAILED;
    pool->starting--;
    tpool__pool_announce(pool);
    if (!ready) {
        note_failed_start(pool);
        return;
    }
    list_append(&pool->workers, &worker->in_pool);
    if (++pool->threads > pool->peak_threads)
        pool->peak_threads = pool->threads;
    if (pool->threads == 1 && pool->due_timers > 0) {
        tpool__serve_all_lanes(pool);
        tpool__keeper_grow(pool);
    }
}

static void *worker_main(void *arg)
{
    struct worker *worker = arg;
    tpool *pool = worker->pool;
    const tpool_thread_factory *factory = &pool->config.factory;
    char suffix[24];
    snprintf(suffix, sizeof suffix, "-%" PRIu64, worker->number);
    tpool__worker_adopt(worker, suffix);

    struct tpool__frame frame;
    frame_push(&frame, pool, FRAME_STARTING);
    bool ready =
        !factory->on_thread_start || factory->on_thread_start(&worker->data, factory->context) == 0;
    tpool__pool_lock(pool);
    conclude_start(worker, ready);
    if (ready) {
        frame.worker = worker;
        frame.worker_data = worker->data;
        frame.kind = FRAME_TASK;
        tpool__work(worker, &frame);
        frame.worker = NULL;
        frame.kind = FRAME_CALLBACK;
        pool->threads--;
        list_remove(&worker->in_pool);
        tpool__ring_unpin(&worker->pin);
    }
    if (ready && factory->on_thread_exit) {
        tpool__pool_unlock(pool);
        factory->on_thread_exit(worker->data, factory->context);
        tpool__pool_lock(pool);
    }
    frame_pop(&frame);
    tpool__worker_exit(worker);
    return NULL;
}

tpool_status tpool__start_worker(tpool *pool, enum start_wait wait)
{
    struct worker *worker = tpool__worker_new(pool);
    if (!worker) {
        note_failed_start(pool);
        return TPOOL_NO_MEMORY;
    }
    worker->number = ++pool->workers_started;
    worker->starter_waits = true;
    pool->starting++;
    pool->starters++;
    tpool__pool_unlock(pool);

    struct tpool__frame frame;
    frame_push(&frame, pool, FRAME_STARTING);
    bool spawned = tpool__thread_start(&worker->thread, &pool->config.factory, worker_main, worker);
    frame_pop(&frame);

    tpool__pool_lock(pool);
    if (!spawned || !pool->config.factory.on_thread_start)
        conclude_start(worker, spawned);
    while (wait == WAIT_FOR_HOOK && worker->state == WORKER_STARTING)
        tpool__pool_await(pool, TPOOL_FOREVER);
    tpool_status status = worker->state == WORKER_FAILED ? TPOOL_NO_THREAD : TPOOL_OK;
    pool->starters--;
    worker->starter_waits = false;
    tpool__pool_announce(pool);
    if (!spawned)
        tpool__worker_never_started(worker);
    return status;
}

void tpool__grow(tpool *pool, enum start_wait wait)
{
    /* Without waiting, a hook that fails shows only in restart_at. */
    while (tpool__wants_worker(pool) &&
           (wait == WAIT_FOR_HOOK || tpool__now() >= pool->restart_at) &&
           tpool__start_worker(pool, wait) == TPOOL_OK) {
    }
}

/* The start hooks of two pools can each wait for the other's, and neither pool can see that. */
bool tpool__await_start(tpool *pool, tpool__time *give_up)
{
    if (*give_up == 0)
        *give_up = deadline_after(frame_is_starting(frame_current(), NULL) ? HOOK_PATIENCE
                                                                           : TPOOL_FOREVER);
    if (deadline_passed(*give_up))
        return false;
    tpool__pool_await(pool, *give_up);
    return true;
}

static void leave_idle(struct worker *worker)
{
    list_remove(&worker->in_idle);
    worker->pool->parked--;
}

struct worker *tpool__unpark_newest(tpool *pool)
{
    struct worker *worker = CONTAINER_OF(pool->idle.previous, struct worker, in_idle);
    leave_idle(worker);
    pool->waking++;
    return worker;
}

void tpool__wake_all_workers(tpool *pool)
{
    while (pool->parked > 0)
        tpool__signal_post(&tpool__unpark_newest(pool)->signal);
}

bool tpool__any_worker_resolving(const tpool *pool)
{
    LIST_FOR_EACH (link, &pool->workers) {
        if (tpool__load(&CONTAINER_OF(link, struct worker, in_pool)->resolving,
                        memory_order_acquire))
            return true;
    }
    return false;
}

static bool is_dispensable(const tpool *pool)
{
    return pool->threads > pool->config.core_threads || pool->config.retire_core;
}

/* Tasks that wait may have been accepted on the strength of this worker, and so may a starter's. */
static bool is_relied_on(const tpool *pool)
{
    return backlog_runnable(&pool->backlog) > 0 || pool->due_timers > 0 || pool->blocked > 0 ||
           pool->starters > 0 || pool->knocking > 0;
}

bool tpool__park(struct worker *worker)
{
    tpool *pool = worker->pool;
    list_append(&pool->idle, &worker->in_idle);
    pool->parked++;
    if (worker->idle_since == 0)
        worker->idle_since = tpool__now();
    tpool__time deadline = is_dispensable(pool)
                               ? time_add(worker->idle_since, pool->config.keep_alive)
                               : TPOOL_FOREVER;
    for (;;) {
        tpool__pool_unlock(pool);
        bool posted = tpool__signal_wait(&worker->signal, deadline);
        tpool__pool_lock(pool);
        if (posted) {
            pool->waking--;
            return true;
        }
        /* Already chosen, with the post on its way; or an unpause will wake every worker. */
        if (!link_is_listed(&worker->in_idle) || !is_dispensable(pool) ||
            (pool->paused && is_relied_on(pool))) {
            deadline = TPOOL_FOREVER;
        } else if (is_relied_on(pool)) {
            deadline = deadline_after(time_add(pool->config.keep_alive, TPOOL_MS(1)));
        } else {
            leave_idle(worker);
            return false;
        }
    }
}
