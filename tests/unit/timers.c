/* Timers that fire once. */
#include "heap.h"
#include "support/background.h"
#include "support/random.h"

SUITE(timers);

Test(timers, never_fire_early)
{
    tpool *pool = NEW_POOL(.max_threads = 2, .queue_capacity = 16);
    rng random = {3};
    static probe timers[400];
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        timers[i].timer.delay = (tpool_duration)rng_below(&random, UINT64_C(1) << (i % 27));
        ASSERT_OK(schedule(pool, &timers[i]));
    }
    ASSERT_ALL_END(timers, TPOOL_OK);
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        ASSERT_GE(timers[i].started_at - timers[i].submitted_at, timers[i].timer.delay);
    tpool_free(pool);
}

static uintptr_t fired;

static int expect_turn(void *position)
{
    ASSERT_EQ((uintptr_t)position, fired++);
    return 0;
}

Test(timers, with_equal_delays_fire_in_order_of_submission)
{
    static const tpool_duration delays[] = {0, TPOOL_US(100), TPOOL_MS(20)};
    tpool *pool = NEW_POOL(.max_threads = 1, .queue_capacity = 64);
    tpool_task task = {.run = expect_turn, .group = NEW_GROUP(0)};
    for (uintptr_t i = 0; i < 9000; i++) {
        task.arg = (void *)i;
        ASSERT_OK(tpool_schedule(pool, &task, &(tpool_timer){.delay = delays[i / 3000]}, NULL));
    }
    ASSERT_OK(tpool_group_wait(task.group, PATIENCE));
    ASSERT_EQ(fired, 9000);
    tpool_group_free(task.group);
    tpool_free(pool);
}

Test(timers, a_near_timer_does_not_wait_for_a_distant_one_and_shutdown_cancels_that)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    probe distant = {.timer.delay = AN_HOUR}, near = {.timer.delay = TPOOL_MS(1), .returns = 2};
    ASSERT_OK(schedule(pool, &distant));
    nap(A_MOMENT);
    ASSERT_OK(schedule(pool, &near));
    ASSERT_ENDS(&near, TPOOL_FAILED);
    ASSERT_PENDING(&distant);
    ASSERT_OK(tpool_shutdown_within(pool, PATIENCE, 0));
    ASSERT_ENDS(&distant, TPOOL_CANCELLED);
    tpool_free(pool);
}

Test(timers, a_pending_timer_is_a_member_but_holds_no_place_and_does_not_delay_idle)
{
    tpool *pool = NEW_POOL(.max_threads = 1, .queue_capacity = 1);
    probe timer = {.task.group = NEW_GROUP(0), .timer.delay = AN_HOUR};
    ASSERT_OK(schedule(pool, &timer));
    tpool_stats stats = stats_of(pool);
    ASSERT_THAT(stats.timers == 1 && stats.accepted == 0 && stats.threads == 0);
    ASSERT_OK(tpool_wait_idle(pool, 0));
    ASSERT_EQ(group_stats_of(timer.task.group).pending, 1);
    gate held = {0};
    ASSERT_EQ(fill_pool(pool, gate_task, &held), 2);

    ASSERT_THAT(tpool_future_cancel(timer.future));
    ASSERT_EQ(stats_of(pool).timers, 0);
    ASSERT_STATUS(tpool_group_wait(timer.task.group, 0), TPOOL_CANCELLED);
    ASSERT_ENDS(&timer, TPOOL_CANCELLED);
    tpool_group_free(timer.task.group);
    open_and_free(&held, pool);
}

/* The second timer proves that the first was due, and that the timer thread is still free. */
static void let_time_pass(tpool *pool)
{
    tpool_lane *lane = new_lane(pool, 1, 0);
    probe witness = {.task = {.lane = lane, .expire_after = 1}, .timer.delay = TPOOL_MS(1)};
    ASSERT_OK(schedule(pool, &witness));
    ASSERT_ENDS(&witness, TPOOL_EXPIRED);
    tpool_lane_free(lane);
}

Test(timers, a_due_timer_waits_for_room_whatever_the_policy)
{
    for (tpool_reject policy = TPOOL_REJECT_FAIL; policy <= TPOOL_REJECT_BLOCK; policy++) {
        gate held = {0};
        tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 1, .reject = policy,
                                .block_timeout = 1);
        probe tasks[2] = {[1].timer.delay = 1};
        ASSERT_OK(submit(pool, &tasks[0]));
        ASSERT_OK(schedule(pool, &tasks[1]));
        let_time_pass(pool);
        ASSERT_PENDING(&tasks[1]);
        ASSERT_EQ(stats_of(pool).timers, 1);
        ASSERT_EQ(stats_of(pool).blocked, 0);
        ASSERT_THAT(!tpool_future_run_now(tasks[1].future));

        gate_open(&held);
        ASSERT_ALL_END(tasks, TPOOL_OK);
        ASSERT_THAT(pthread_equal(tasks[1].run_thread, tasks[0].run_thread));
        tpool_free(pool);
    }
}

Test(timers, p12_due_timers_and_blocked_submitters_share_one_line)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .reject = TPOOL_REJECT_BLOCK,
                            .block_timeout = TPOOL_FOREVER);
    journal order = {0};
    probe tasks[3];
    for (int i = 0; i < 3; i++)
        tasks[i] = (probe){.journal = &order, .mark = (char)('a' + i)};
    background first, last;
    start_blocked_submit(&first, pool, &tasks[0]);
    ASSERT_OK(schedule(pool, &tasks[1]));
    let_time_pass(pool);
    start_blocked_submit(&last, pool, &tasks[2]);

    gate_open(&held);
    ASSERT_OK(finish_call(&first));
    ASSERT_OK(finish_call(&last));
    ASSERT_ALL_END(tasks, TPOOL_OK);
    cr_assert_str_eq(order.text, "abc");
    tpool_free(pool);
}

Test(timers, one_that_waits_for_room_can_be_cancelled_and_survives_a_graceful_shutdown)
{
    for (int graceful = 0; graceful < 2; graceful++) {
        gate held = {0};
        tpool *pool = HELD_POOL(&held, .max_threads = 1);
        probe cancelled = {0}, due = {0};
        ASSERT_OK(schedule(pool, &cancelled));
        ASSERT_OK(schedule(pool, &due));
        let_time_pass(pool);
        ASSERT_THAT(tpool_future_cancel(cancelled.future));
        (graceful ? tpool_shutdown : tpool_shutdown_now)(pool);
        open_and_free(&held, pool);
        ASSERT_ENDS(&cancelled, TPOOL_CANCELLED);
        ASSERT_ENDS(&due, graceful ? TPOOL_OK : TPOOL_CANCELLED);
    }
}

Test(timers, once_queued_a_firing_is_a_task_like_any_other)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 2,
                            .reject = TPOOL_REJECT_DISCARD_OLDEST);
    probe timers[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        ASSERT_OK(schedule(pool, &timers[i]));
        EVENTUALLY(stats_of(pool).queued == i + 1);
    }
    ASSERT_EQ(stats_of(pool).timers, 0);
    ASSERT_OK(tpool_execute(pool, empty_task, NULL));
    ASSERT_ENDS(&timers[0], TPOOL_DISCARDED);
    ASSERT_THAT(tpool_future_cancel(timers[1].future));
    ASSERT_ENDS(&timers[1], TPOOL_CANCELLED);
    ASSERT_EQ(stats_of(pool).dropped, 2);
    open_and_free(&held, pool);
}

Test(timers, p01_max_timers_limits_pending_timers_and_unfinished_series)
{
    tpool *pool = NEW_POOL(.max_threads = 1, .max_timers = 2);
    gate held = {0};
    probe series = {.timer.period = AN_HOUR, .hold = &held, .returns = 1};
    probe waiting = {.timer.delay = AN_HOUR}, third = {0};
    ASSERT_OK(schedule(pool, &series));
    ASSERT_OK(schedule(pool, &waiting));
    gate_await(&held, 1);
    ASSERT_STATUS(schedule(pool, &third), TPOOL_FULL);
    ASSERT_UNTOUCHED(&third);
    ASSERT_EQ(stats_of(pool).rejected, 1);

    gate_open(&held);
    ASSERT_ENDS(&series, TPOOL_FAILED);
    ASSERT_OK(schedule(pool, &third));
    ASSERT_ENDS(&third, TPOOL_OK);
    tpool_free(pool);
    ASSERT_ENDS(&waiting, TPOOL_CANCELLED);
}

Test(timers, p01_a_timer_that_makes_no_sense_is_invalid)
{
    static const tpool_timer timers[] = {
        {.delay = -1},
        {.period = -1},
        {.fixed_delay = true},
        {.catch_up = true},
        {.period = 1, .fixed_delay = true, .catch_up = true},
    };
    tpool *pool = NEW_POOL(.max_threads = 1);
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        probe refused = {.timer = timers[i]};
        ASSERT_STATUS(schedule(pool, &refused), TPOOL_INVALID);
        ASSERT_UNTOUCHED(&refused);
    }
    tpool_free(pool);
}

Test(timers, p27_many_can_wait_and_cancelling_gives_their_memory_back)
{
    enum {
        TIMERS = 200000
    };
    tpool *pool = NEW_POOL(.max_threads = 1);
    static tpool_future *futures[TIMERS];
    rng random = {4};
    long before = heap_in_use();
    for (int i = 0; i < TIMERS; i++) {
        tpool_timer timer = {.delay = AN_HOUR + (tpool_duration)rng_below(&random, AN_HOUR)};
        ASSERT_OK(tpool_schedule(pool, &(tpool_task){.run = empty_task}, &timer, &futures[i]));
    }
    ASSERT_EQ(stats_of(pool).timers, TIMERS);
    for (int i = 0; i < TIMERS; i++) {
        ASSERT_THAT(tpool_future_cancel(futures[i]));
        tpool_future_free(futures[i]);
    }
    ASSERT_LE(heap_in_use() - before, SPARE_MEMORY);
    tpool_free(pool);
}

Test(timers, run_now_fires_a_waiting_timer_and_nothing_else)
{
    tpool *pool = NEW_POOL(.max_threads = 1, .queue_capacity = 1);
    gate held = {0};
    probe tasks[2] = {{.timer.delay = TPOOL_FOREVER, .hold = &held}};
    ASSERT_OK(schedule(pool, &tasks[0]));
    ASSERT_THAT(tpool_future_run_now(tasks[0].future));
    ASSERT_THAT(!tpool_future_run_now(tasks[0].future));
    gate_await(&held, 1);
    ASSERT_THAT(!tpool_future_run_now(tasks[0].future));
    ASSERT_OK(submit(pool, &tasks[1]));
    ASSERT_THAT(!tpool_future_run_now(tasks[1].future));

    gate_open(&held);
    ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
    ASSERT_THAT(!tpool_future_run_now(tasks[0].future));
    ASSERT_ALL_END(tasks, TPOOL_OK);
    tpool_free(pool);
}

Test(timers, p02_run_now_and_cancel_may_race_with_the_clock)
{
    tpool *pool = WARM_POOL(.max_threads = 2);
    for (int i = 0; i < 400; i++) {
        probe timer = {.timer.delay = TPOOL_US(30)};
        ASSERT_OK(schedule(pool, &timer));
        while (now() < timer.submitted_at + TPOOL_US(i % 100))
            continue;
        if (i % 3 != 0)
            tpool_future_run_now(timer.future);
        bool cancelled = i % 3 != 1 && tpool_future_cancel(timer.future);
        ASSERT_ENDS(&timer, cancelled ? TPOOL_CANCELLED : TPOOL_OK);
    }
    tpool_free(pool);
}

Test(timers, one_that_is_due_delays_idle)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    for (int i = 0; i < 50; i++) {
        probe timer = {0};
        ASSERT_OK(schedule(pool, &timer));
        ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
        ASSERT_EQ(counter_get(&timer.dones), 1);
        ASSERT_ENDS(&timer, TPOOL_OK);
    }
    tpool_free(pool);
}
