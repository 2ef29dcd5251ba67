/* Limits on how long a task may wait. */
#include "support/background.h"
#include "support/random.h"

SUITE(expiry);

Test(expiry, tasks_expire_in_any_order_while_every_worker_is_stuck)
{
    static probe tasks[200];
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = COUNT_OF(tasks) + 1);
    probe patient = {.task.expire_after = AN_HOUR};
    ASSERT_OK(submit(pool, &patient));
    rng random = {5};
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        tasks[i].task.expire_after = 1 + (tpool_duration)rng_below(&random, TPOOL_MS(20));
        tasks[i].task.priority = (tpool_priority)((int)(i % 3) - 1);
    }
    submit_all(pool, tasks, COUNT_OF(tasks));

    ASSERT_ALL_END(tasks, TPOOL_EXPIRED);
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        ASSERT_GE(tasks[i].ended_at - tasks[i].submitted_at, tasks[i].task.expire_after);
    ASSERT_EQ(stats_of(pool).expired, COUNT_OF(tasks));
    ASSERT_EQ(fill_pool(pool, empty_task, NULL), COUNT_OF(tasks));
    open_and_free(&held, pool);
    ASSERT_ENDS(&patient, TPOOL_OK);
}

Test(expiry, the_pools_default_covers_plain_tasks_and_a_task_may_override_it)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 4, .expire_after = 1);
    probe patient[] = {{.task.expire_after = TPOOL_FOREVER}, {.task.expire_after = AN_HOUR}};
    probe by_default = {0};
    counter ran = {0};
    submit_all(pool, patient, 2);
    ASSERT_OK(submit(pool, &by_default));
    ASSERT_OK(tpool_execute(pool, count_task, &ran));
    EVENTUALLY(stats_of(pool).expired == 2);

    open_and_free(&held, pool);
    ASSERT_ALL_END(patient, TPOOL_OK);
    ASSERT_ENDS(&by_default, TPOOL_EXPIRED);
    ASSERT_EQ(counter_get(&ran), 0);
}

Test(expiry, an_overdue_task_never_starts_even_if_a_worker_gets_there_first)
{
    gate held = {0}, in_done = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 4);
    tpool_lane *lane = new_lane(pool, 1, 0);
    probe tasks[] = {{.task.expire_after = 1, .hold_done = &in_done},
                     {.task.expire_after = TPOOL_MS(1)},
                     {.task = {.expire_after = TPOOL_MS(1), .lane = lane}}};
    /* The first one's done keeps the timer thread from noticing the others. */
    ASSERT_OK(submit(pool, &tasks[0]));
    gate_await(&in_done, 1);
    submit_all(pool, &tasks[1], 2);
    nap(TPOOL_MS(2));
    gate_open(&held);
    run_in(pool, NULL, NULL);

    open_and_free(&in_done, pool);
    ASSERT_ALL_END(tasks, TPOOL_EXPIRED);
    tpool_lane_free(lane);
}

static void outlast_the_limit(probe *self)
{
    ASSERT_OK(tpool_sleep(2 * self->task.expire_after));
}

Test(expiry, only_the_wait_is_limited_not_the_run_or_a_timers_delay)
{
    tpool *pool = WARM_POOL(.max_threads = 1);
    /* On a busy machine the worker may really come too late, so try until it does not. */
    tpool_status outcome = TPOOL_EXPIRED;
    for (tpool_duration limit = TPOOL_MS(2); outcome == TPOOL_EXPIRED; limit *= 2) {
        ASSERT_LE(limit, TPOOL_SEC(3));
        probe task = {.task.expire_after = limit, .timer.delay = 2 * limit};
        task.in_run = outlast_the_limit;
        ASSERT_OK(schedule(pool, &task));
        outcome = outcome_of(&task);
    }
    ASSERT_OK(outcome);
    tpool_free(pool);
}

Test(expiry, p12_an_expired_tasks_place_goes_to_a_blocked_submitter)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 1,
                            .reject = TPOOL_REJECT_BLOCK, .block_timeout = PATIENCE);
    probe tasks[2] = {{.task.expire_after = A_MOMENT}};
    submit_all(pool, tasks, 2);
    ASSERT_ENDS(&tasks[0], TPOOL_EXPIRED);
    open_and_free(&held, pool);
    ASSERT_ENDS(&tasks[1], TPOOL_OK);
}

Test(expiry, goes_on_while_the_pool_drains)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 1);
    probe task = {.task.expire_after = A_MOMENT};
    ASSERT_OK(submit(pool, &task));
    tpool_shutdown(pool);
    ASSERT_ENDS(&task, TPOOL_EXPIRED);
    open_and_free(&held, pool);
}

Test(expiry, p02_may_race_with_workers_and_cancel)
{
    tpool *pool = WARM_POOL(.max_threads = 2, .queue_capacity = 32);
    rng random = {6};
    for (int round = 0; round < 100; round++) {
        probe tasks[32] = {0};
        for (size_t i = 0; i < COUNT_OF(tasks); i++)
            tasks[i].task.expire_after = 1 + (tpool_duration)rng_below(&random, TPOOL_US(60));
        submit_all(pool, tasks, COUNT_OF(tasks));
        for (size_t i = 0; i < COUNT_OF(tasks); i++) {
            bool cancelled = rng_one_in(&random, 4) && tpool_future_cancel(tasks[i].future);
            tpool_status outcome = outcome_of(&tasks[i]);
            ASSERT_THAT(cancelled ? outcome == TPOOL_CANCELLED
                                  : outcome == TPOOL_OK || outcome == TPOOL_EXPIRED);
        }
    }
    ASSERT_EQ(stats_of(pool).queued, 0);
    tpool_free(pool);
}
