/* When threads start and retire. */
#include "support/probe.h"
#include "support/process.h"

SUITE(threads);

Test(threads, p15_a_new_pool_has_no_threads_until_it_gets_work)
{
    int before = threads_named("").count;
    tpool *pool = NEW_POOL(.core_threads = 4, .expire_after = AN_HOUR, .shed = true);
    ASSERT_EQ(threads_named("").count, before);
    ASSERT_EQ(stats_of(pool).threads, 0);
    run_in(pool, NULL, NULL);
    ASSERT_EQ(stats_of(pool).threads, 1);
    tpool_free(pool);
}

Test(threads, p15_prestart_starts_the_core_once)
{
    tpool *pool = NEW_POOL(.core_threads = 3, .max_threads = 5);
    for (int i = 0; i < 2; i++) {
        ASSERT_OK(tpool_prestart(pool));
        ASSERT_EQ(stats_of(pool).threads, 3);
    }
    EVENTUALLY(threads_named("tpool-").count == 3);
    tpool_shutdown(pool);
    ASSERT_STATUS(tpool_prestart(pool), TPOOL_CLOSED);
    tpool_free(pool);
}

Test(threads, p15_without_a_core_prestart_starts_max_and_they_retire)
{
    tpool *pool = NEW_POOL(.max_threads = 3);
    ASSERT_OK(tpool_prestart(pool));
    ASSERT_EQ(stats_of(pool).threads, 3);
    ASSERT_OK(tpool_reconfigure(pool, &(tpool_config){.max_threads = 3, .keep_alive = 1}));
    EVENTUALLY(stats_of(pool).threads == 0);
    tpool_free(pool);
}

Test(threads, p15_threads_above_core_retire_after_keep_alive)
{
    tpool *pool = NEW_POOL(.core_threads = 2, .max_threads = 5, .keep_alive = TPOOL_MS(20));
    gate held = {0};
    hold_workers(pool, &held, 5);
    int64_t released = now();
    gate_open(&held);
    EVENTUALLY(stats_of(pool).threads < 5);
    ASSERT_GE(now() - released, TPOOL_MS(20));
    EVENTUALLY(threads_named("tpool-").count == 2);
    nap(TPOOL_MS(30));
    ASSERT_EQ(stats_of(pool).threads, 2);
    ASSERT_EQ(stats_of(pool).peak_threads, 5);
    tpool_free(pool);
}

Test(threads, p15_with_retire_core_all_retire_and_work_brings_them_back)
{
    tpool *pool = WARM_POOL(.core_threads = 3, .retire_core = true, .keep_alive = TPOOL_MS(1));
    EVENTUALLY(threads_named("tpool-").count == 0);
    ASSERT_EQ(stats_of(pool).threads, 0);
    gate held = {0};
    hold_workers(pool, &held, 3);
    open_and_free(&held, pool);
}

Test(threads, p15_a_trickle_of_work_lets_the_other_workers_retire)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 6, .keep_alive = TPOOL_MS(50));
    gate_open(&held);
    ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
    EVENTUALLY((run_in(pool, NULL, NULL), stats_of(pool).threads <= 1));
    tpool_free(pool);
}

Test(threads, p15_retiring_strands_no_task_and_leaks_no_thread)
{
    tpool *pool = NEW_POOL(.core_threads = 1, .queue_capacity = 1, .retire_core = true,
                           .keep_alive = TPOOL_US(30));
    counter ran = {0};
    for (int i = 1; i <= 400; i++) {
        ASSERT_OK(tpool_execute(pool, count_task, &ran));
        ASSERT_THAT(counter_reaches(&ran, i));
        /* Sweep the next submit across the moment of retiring. */
        for (int64_t until = now() + TPOOL_US(i % 100); now() < until;)
            continue;
    }
    EVENTUALLY(threads_named("tpool-").count == 0);
    ASSERT_EQ(stats_of(pool).peak_threads, 1);
    tpool_free(pool);
}
