/* The pool that a careful programmer writes in an afternoon: a mutex, two condition variables and
 * a ring. It signals only when somebody waits, and before unlocking: with glibc that is up to
 * twenty times faster than after. */
#include "runner/runner.h"

#include <stdlib.h>
#include <string.h>

struct slot {
    task_fn run;
    void *arg;
};

static struct {
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    size_t head, length, capacity;
    unsigned idle_workers, blocked_producers;
    bool closing, blocks;
    pthread_cond_t has_work, has_room;
    struct slot *ring;
    task_fn run;
    pthread_t *threads;
    unsigned thread_count;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .has_work = PTHREAD_COND_INITIALIZER,
          .has_room = PTHREAD_COND_INITIALIZER};

static size_t wrap(size_t index)
{
    return index < pool.capacity ? index : index - pool.capacity;
}

static void wait_counted(pthread_cond_t *condition, unsigned *waiters)
{
    ++*waiters;
    pthread_cond_wait(condition, &pool.lock);
    --*waiters;
}

static void signal_and_unlock(pthread_cond_t *condition, unsigned waiters)
{
    if (waiters > 0)
        pthread_cond_signal(condition);
    pthread_mutex_unlock(&pool.lock);
}

static void *work(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&pool.lock);
        while (pool.length == 0 && !pool.closing)
            wait_counted(&pool.has_work, &pool.idle_workers);
        if (pool.length == 0) {
            pthread_mutex_unlock(&pool.lock);
            return unused;
        }
        struct slot task = pool.ring[pool.head];
        pool.head = wrap(pool.head + 1);
        pool.length--;
        signal_and_unlock(&pool.has_room, pool.blocked_producers);
        task.run(task.arg);
    }
}

static bool submit(void *arg)
{
    pthread_mutex_lock(&pool.lock);
    while (pool.length == pool.capacity) {
        if (!pool.blocks) {
            pthread_mutex_unlock(&pool.lock);
            return false;
        }
        wait_counted(&pool.has_room, &pool.blocked_producers);
    }
    pool.ring[wrap(pool.head + pool.length++)] = (struct slot){pool.run, arg};
    signal_and_unlock(&pool.has_work, pool.idle_workers);
    return true;
}

static submit_fn open_pool(const struct job *job, task_fn run)
{
    pool.head = 0;
    pool.capacity = job->queue;
    pool.closing = false;
    pool.blocks = strcmp(job->variant, "block") == 0;
    pool.ring = malloc(job->queue * sizeof *pool.ring);
    REQUIRE(pool.ring, "no memory for the ring");
    pool.run = run;
    pool.thread_count = job->workers;
    pool.threads = allocate(job->workers, sizeof *pool.threads);
    for (unsigned i = 0; i < job->workers; i++)
        pool.threads[i] = start_thread(work, NULL);
    return submit;
}

static void close_pool(void)
{
    pthread_mutex_lock(&pool.lock);
    pool.closing = true;
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_broadcast(&pool.has_work);
    for (unsigned i = 0; i < pool.thread_count; i++)
        pthread_join(pool.threads[i], NULL);
    free(pool.threads);
    free(pool.ring);
}

const struct adapter adapter = {.open = open_pool, .close = close_pool};
