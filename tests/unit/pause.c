#include "support/probe.h"

SUITE(pause);

static void check_admission_while_paused(tpool *pool)
{
    gate held = {0};
    tpool_pause(pool);
    ASSERT_EQ(fill_pool(pool, gate_task, &held), 5);
    ASSERT_STATUS(tpool_wait_idle(pool, A_MOMENT), TPOOL_TIMEOUT);
    ASSERT_EQ(counter_get(&held.arrived), 0);
    ASSERT_EQ(stats_of(pool).queued, 5);

    tpool_unpause(pool);
    gate_await(&held, 3);
    open_and_free(&held, pool);
    ASSERT_EQ(counter_get(&held.arrived), 5);
}

Test(pause, p21_a_paused_pool_admits_up_to_its_limit_and_starts_nothing)
{
    tpool_config config = {.core_threads = 2, .max_threads = 3, .queue_capacity = 2};
    check_admission_while_paused(warm_pool(&config));
    check_admission_while_paused(new_pool(&config));
}

Test(pause, p21_running_tasks_finish_and_nothing_of_any_kind_follows)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 4);
    tpool_lane *lane = new_lane(pool, 1, 0);
    probe tasks[4] = {[1].task.priority = TPOOL_PRIORITY_HIGH, [2].task.lane = lane};
    submit_all(pool, tasks, 3);
    tpool_pause(pool);
    tpool_pause(pool);
    ASSERT_OK(schedule(pool, &tasks[3]));
    gate_open(&held);
    EVENTUALLY(stats_of(pool).completed == 1);
    nap(A_MOMENT);
    ASSERT_EQ(stats_of(pool).completed + stats_of(pool).active, 1);

    tpool_unpause(pool);
    ASSERT_ALL_END(tasks, TPOOL_OK);
    tpool_lane_free(lane);
    tpool_free(pool);
}

Test(pause, p21_cancel_and_expiry_go_on)
{
    tpool *pool = WARM_POOL(.max_threads = 2);
    probe tasks[2] = {[1].task.expire_after = TPOOL_MS(1)};
    tpool_pause(pool);
    submit_all(pool, tasks, 2);
    ASSERT_THAT(tpool_future_cancel(tasks[0].future));
    ASSERT_ENDS(&tasks[0], TPOOL_CANCELLED);
    ASSERT_ENDS(&tasks[1], TPOOL_EXPIRED);
    ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
    tpool_free(pool);
}

Test(pause, p21_shutdown_ends_the_pause_for_good)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 2);
    probe tasks[2] = {0};
    tpool_pause(pool);
    submit_all(pool, tasks, 2);
    tpool_shutdown(pool);
    tpool_pause(pool);
    gate_open(&held);
    ASSERT_OK(tpool_wait_terminated(pool, PATIENCE));
    ASSERT_ALL_END(tasks, TPOOL_OK);
    tpool_free(pool);
}

Test(pause, p15_p21_retiring_during_a_pause_strands_nothing)
{
    tpool *pool = WARM_POOL(.max_threads = 2, .keep_alive = TPOOL_US(100));
    probe tasks[2] = {0};
    tpool_pause(pool);
    submit_all(pool, tasks, 2);
    nap(A_MOMENT);
    tpool_unpause(pool);
    ASSERT_ALL_END(tasks, TPOOL_OK);
    tpool_free(pool);
}
