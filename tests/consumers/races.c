/* Real races that ThreadSanitizer must still see: races two-tasks, or races after-submit. */
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "check.h"

static long contested;
static atomic_int arrived, written;

/* Relaxed atomics make the two writes happen in turn, without ordering them. */
static int write_in_turn(void *arg)
{
    (void)arg;
    int turn = atomic_fetch_add_explicit(&arrived, 1, memory_order_relaxed);
    while (atomic_load_explicit(&arrived, memory_order_relaxed) < 2 ||
           atomic_load_explicit(&written, memory_order_relaxed) < turn)
        sched_yield();
    contested++;
    atomic_fetch_add_explicit(&written, 1, memory_order_relaxed);
    while (atomic_load_explicit(&written, memory_order_relaxed) < 2)
        sched_yield();
    return 0;
}

int main(int argc, char **argv)
{
    tpool *pool;
    CHECK(argc == 2);
    CHECK_OK(tpool_new(&(tpool_config){.core_threads = 2}, &pool));
    CHECK_OK(tpool_prestart(pool));
    CHECK_OK(tpool_execute(pool, write_in_turn, NULL));
    if (strcmp(argv[1], "two-tasks") == 0)
        CHECK_OK(tpool_execute(pool, write_in_turn, NULL));
    else
        write_in_turn(NULL);
    tpool_free(pool);
    return contested == 2 ? 0 : 1;
}
