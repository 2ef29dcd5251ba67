/* Changing a running pool. */
#include "support/background.h"
#include "support/random.h"

SUITE(reconfigure);

#define RECONFIGURE(pool, ...) tpool_reconfigure(pool, &(tpool_config){__VA_ARGS__})

Test(reconfigure, every_live_field_changes_in_one_call_and_reads_back)
{
    tpool *pool = NEW_POOL(.core_threads = 1, .measure_times = true, .factory.name = "live");
    ASSERT_OK(RECONFIGURE(pool, .core_threads = 5, .max_threads = 6, .queue_capacity = 7,
                          .keep_alive = 8, .retire_core = true, .grow_first = true,
                          .reject = TPOOL_REJECT_BLOCK, .block_timeout = 9));
    tpool_config config = config_of(pool);
    ASSERT_THAT(config.core_threads == 5 && config.max_threads == 6 && config.queue_capacity == 7);
    ASSERT_THAT(config.keep_alive == 8 && config.retire_core && config.grow_first);
    ASSERT_THAT(config.reject == TPOOL_REJECT_BLOCK && config.block_timeout == 9);
    ASSERT_THAT(config.measure_times);
    cr_assert_str_eq(config.factory.name, "live");

    config.core_threads = config.max_threads = 1;
    ASSERT_OK(tpool_reconfigure(pool, &config));
    ASSERT_EQ(config_of(pool).max_threads, 1);
    tpool_free(pool);
}

Test(reconfigure, p14_a_bad_or_late_change_changes_nothing)
{
    static int context;
    static const tpool_config refused[] = {
        {.core_threads = 5, .max_threads = 4},
        {.max_threads = 4, .reject = TPOOL_REJECT_BLOCK},
        {.max_threads = 4, .expire_after = 1},
        {.max_threads = 4, .displace = true},
        {.max_threads = 4, .measure_times = true},
        {.max_threads = 4, .shed = true},
        {.max_threads = 4, .max_timers = 1},
        {.max_threads = 4, .on_terminated = free},
        {.max_threads = 4, .context = &context},
        {.max_threads = 4, .factory.name = "other"},
        {.max_threads = 4, .factory.stack_size = 1 << 20},
        {.max_threads = 4, .factory.on_thread_start = share_context},
    };
    tpool *pool = NEW_POOL(.max_threads = 2);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        cr_assert_eq(tpool_reconfigure(pool, &refused[i]), TPOOL_INVALID, "case %zu", i);
    tpool_shutdown(pool);
    ASSERT_STATUS(RECONFIGURE(pool, .max_threads = 4), TPOOL_CLOSED);
    ASSERT_EQ(config_of(pool).max_threads, 2);
    tpool_free(pool);
}

Test(reconfigure, more_threads_start_on_the_backlog_at_once)
{
    static const tpool_config raised[] = {
        {.core_threads = 4, .queue_capacity = 8},
        {.max_threads = 4, .queue_capacity = 8},
        {.core_threads = 1, .max_threads = 4, .queue_capacity = 8, .grow_first = true},
        {.core_threads = 1, .max_threads = 4, .queue_capacity = 5},
    };
    for (size_t i = 0; i < COUNT_OF(raised); i++) {
        gate held = {0};
        tpool *pool = HELD_POOL(&held, .core_threads = 1, .queue_capacity = 8);
        ASSERT_EQ(fill_pool(pool, gate_task, &held), 8);
        ASSERT_OK(tpool_reconfigure(pool, &raised[i]));
        gate_await(&held, 4);
        ASSERT_EQ(stats_of(pool).threads, 4);
        open_and_free(&held, pool);
    }
}

Test(reconfigure, more_room_admits_blocked_submitters_who_keep_their_policy)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .reject = TPOOL_REJECT_BLOCK,
                            .block_timeout = TPOOL_FOREVER);
    probe tasks[3] = {{.hold = &held}};
    background submitters[3];
    for (int i = 0; i < 3; i++)
        start_blocked_submit(&submitters[i], pool, &tasks[i]);

    ASSERT_OK(RECONFIGURE(pool, .max_threads = 2));
    ASSERT_OK(finish_call(&submitters[0]));
    gate_await(&held, 2);
    ASSERT_OK(RECONFIGURE(pool, .max_threads = 2, .queue_capacity = 1));
    ASSERT_OK(finish_call(&submitters[1]));
    ASSERT_STATUS(tpool_execute(pool, empty_task, NULL), TPOOL_FULL);
    ASSERT_EQ(stats_of(pool).blocked, 1);

    gate_open(&held);
    ASSERT_OK(finish_call(&submitters[2]));
    ASSERT_ALL_END(tasks, TPOOL_OK);
    tpool_free(pool);
}

Test(reconfigure, p02_lower_limits_drop_nothing_and_surplus_threads_leave_after_their_task)
{
    gate held = {0}, backlog = {0};
    tpool *pool = HELD_POOL(&held, .core_threads = 4, .queue_capacity = 10);
    ASSERT_EQ(fill_pool(pool, gate_task, &backlog), 10);
    ASSERT_OK(RECONFIGURE(pool, .core_threads = 1, .queue_capacity = 2));
    ASSERT_EQ(stats_of(pool).threads, 4);
    ASSERT_EQ(fill_pool(pool, empty_task, NULL), 0);

    gate_open(&held);
    EVENTUALLY(stats_of(pool).threads == 1);
    gate_await(&backlog, 1);
    ASSERT_EQ(stats_of(pool).queued, 9);
    gate_open(&backlog);
    ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
    ASSERT_EQ(stats_of(pool).completed, 14);

    gate again = {0};
    ASSERT_EQ(fill_pool(pool, gate_task, &again), 3);
    open_and_free(&again, pool);
}

Test(reconfigure, p15_parked_workers_notice_a_lower_max_and_a_shorter_keep_alive)
{
    tpool *pool = WARM_POOL(.core_threads = 5);
    ASSERT_OK(RECONFIGURE(pool, .core_threads = 3));
    EVENTUALLY(stats_of(pool).threads == 3);
    ASSERT_OK(RECONFIGURE(pool, .core_threads = 2, .max_threads = 3, .keep_alive = 1));
    EVENTUALLY(stats_of(pool).threads == 2);
    ASSERT_OK(RECONFIGURE(pool, .core_threads = 2, .keep_alive = 1, .retire_core = true));
    EVENTUALLY(stats_of(pool).threads == 0);
    tpool_free(pool);
}

static atomic_bool streaming = true;

static tpool_status keep_resizing(void *pool)
{
    rng random = {7};
    while (streaming) {
        unsigned size = 1 + (unsigned)rng_below(&random, 5);
        ASSERT_OK(RECONFIGURE(pool, .core_threads = size, .max_threads = size + size % 2,
                              .queue_capacity = size * (size_t)10, .reject = TPOOL_REJECT_BLOCK,
                              .block_timeout = TPOOL_FOREVER));
        nap(TPOOL_US(100));
    }
    return TPOOL_OK;
}

Test(reconfigure, p02_a_change_is_atomic_and_loses_nothing_under_load)
{
    tpool *pool = NEW_POOL(.core_threads = 1, .queue_capacity = 10, .reject = TPOOL_REJECT_BLOCK,
                           .block_timeout = TPOOL_FOREVER);
    background resizer;
    counter ran = {0};
    start_call(&resizer, keep_resizing, pool);
    for (int i = 0; i < 10000; i++) {
        ASSERT_OK(tpool_execute(pool, count_task, &ran));
        tpool_config config = config_of(pool);
        ASSERT_EQ(config.queue_capacity, config.core_threads * 10);
    }
    streaming = false;
    finish_call(&resizer);
    tpool_free(pool);
    ASSERT_EQ(counter_get(&ran), 10000);
}

Test(reconfigure, p15_changes_do_not_restart_the_idle_clock)
{
    tpool *pool = WARM_POOL(.max_threads = 3);
    tpool_config config = config_of(pool);
    config.keep_alive = TPOOL_MS(100);
    EVENTUALLY(tpool_reconfigure(pool, &config) == TPOOL_OK && stats_of(pool).threads == 0);
    tpool_free(pool);
}
