/* Misuses a pool, then leaves main while its workers are stuck. It must print nothing and exit. */
#include <semaphore.h>
#include <tpool.h>
#include <unistd.h>

static sem_t started;
static tpool *pool;

static int stay_stuck(void *unused)
{
    (void)unused;
    sem_post(&started);
    return pause();
}

int main(void)
{
    sem_init(&started, 0, 0);
    tpool_task task = {.run = stay_stuck};
    bool as_expected =
        tpool_new(&(tpool_config){.keep_alive = -1}, &pool) == TPOOL_INVALID &&
        tpool_new(&(tpool_config){.max_threads = 1, .queue_capacity = 1}, &pool) == TPOOL_OK &&
        tpool_execute(pool, NULL, NULL) == TPOOL_INVALID &&
        tpool_submit(pool, &task, NULL) == TPOOL_OK &&
        tpool_submit(pool, &task, NULL) == TPOOL_OK &&
        tpool_submit(pool, &task, NULL) == TPOOL_FULL &&
        tpool_schedule(pool, &task, &(tpool_timer){.period = 1}, NULL) == TPOOL_OK &&
        sem_wait(&started) == 0;
    return as_expected ? 0 : 1;
}
