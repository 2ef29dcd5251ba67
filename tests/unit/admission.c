/* Where a task goes, when a pool is full, and the order in which tasks start. */
#include "support/background.h"

SUITE(admission);

static void admit_blocking(tpool *pool, gate *held, unsigned threads, size_t queued)
{
    ASSERT_OK(tpool_execute(pool, gate_task, held));
    gate_await(held, threads);
    ASSERT_EQ(stats_of(pool).threads, threads);
    ASSERT_EQ(stats_of(pool).queued, queued);
}

static void check_the_classic_order(tpool *pool)
{
    gate held = {0};
    hold_workers(pool, &held, 2);
    admit_blocking(pool, &held, 2, 1);
    admit_blocking(pool, &held, 2, 2);
    admit_blocking(pool, &held, 3, 2);
    admit_blocking(pool, &held, 4, 2);
    ASSERT_STATUS(tpool_execute(pool, gate_task, &held), TPOOL_FULL);
    open_and_free(&held, pool);
    ASSERT_EQ(counter_get(&held.arrived), 6);
}

Test(admission, p07_core_then_queue_then_max_then_policy)
{
    tpool_config config = {.core_threads = 2, .max_threads = 4, .queue_capacity = 2};
    check_the_classic_order(new_pool(&config));
    check_the_classic_order(warm_pool(&config));
}

Test(admission, p07_an_idle_worker_comes_before_a_new_core_thread)
{
    tpool *pool = NEW_POOL(.core_threads = 4);
    for (int i = 0; i < 200; i++)
        run_in(pool, NULL, NULL);
    ASSERT_EQ(stats_of(pool).peak_threads, 1);
    tpool_free(pool);
}

static void check_growth_before_queueing(tpool *pool)
{
    gate held = {0};
    for (unsigned threads = 1; threads <= 3; threads++)
        admit_blocking(pool, &held, threads, 0);
    admit_blocking(pool, &held, 3, 1);
    open_and_free(&held, pool);
}

Test(admission, grow_first_or_no_core_reaches_max_before_queueing)
{
    check_growth_before_queueing(WARM_POOL(.core_threads = 1, .max_threads = 3, .grow_first = true,
                                           .queue_capacity = TPOOL_UNBOUNDED));
    check_growth_before_queueing(NEW_POOL(.max_threads = 3, .queue_capacity = 5));
}

Test(admission, p08_a_burst_fills_parked_workers_and_the_queue_exactly)
{
    static const tpool_config shapes[] = {
        {.core_threads = 4, .queue_capacity = 1},
        {.max_threads = 3},
        {.core_threads = 1, .max_threads = 3, .queue_capacity = 700},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        tpool *pool = warm_pool(&shapes[i]);
        size_t limit = config_of(pool).max_threads + shapes[i].queue_capacity;
        for (int round = 0; round < 40; round++) {
            gate held = {0};
            ASSERT_EQ(fill_pool(pool, gate_task, &held), limit);
            gate_open(&held);
            ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
            /* Meet the workers at every stage between finishing and parking. */
            nap(round % 4 * TPOOL_US(100));
        }
        tpool_free(pool);
    }
}

static tpool_status submit_and_wait_repeatedly(void *pool)
{
    for (int i = 0; i < 400; i++)
        run_in(pool, NULL, NULL);
    return TPOOL_OK;
}

Test(admission, p08_as_many_clients_as_places_are_never_refused)
{
    tpool *pool = WARM_POOL(.core_threads = 4, .queue_capacity = 1);
    background clients[5];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        start_call(&clients[i], submit_and_wait_repeatedly, pool);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        finish_call(&clients[i]);
    ASSERT_EQ(stats_of(pool).rejected, 0);
    tpool_free(pool);
}

static gate flooded;

static tpool_status flood(void *pool)
{
    fill_pool(pool, gate_task, &flooded);
    return TPOOL_OK;
}

Test(admission, p08_racing_submitters_never_exceed_the_limit)
{
    tpool *pool = WARM_POOL(.core_threads = 2, .max_threads = 4, .queue_capacity = 20000);
    background submitters[4];
    for (size_t i = 0; i < COUNT_OF(submitters); i++)
        start_call(&submitters[i], flood, pool);
    for (size_t i = 0; i < COUNT_OF(submitters); i++)
        finish_call(&submitters[i]);
    open_and_free(&flooded, pool);
    ASSERT_EQ(counter_get(&flooded.arrived), 20004);
}

static uintptr_t next_in_order;

static int expect_turn(void *position)
{
    ASSERT_EQ((uintptr_t)position, next_in_order++);
    return 0;
}

Test(admission, p09_tasks_leave_in_order_whatever_they_carry)
{
    tpool *pool = WARM_POOL(.max_threads = 1, .queue_capacity = TPOOL_UNBOUNDED);
    tpool_group *group = NEW_GROUP(0);
    for (uintptr_t i = 0; i < 20000; i++) {
        tpool_task task = {.run = expect_turn, .arg = (void *)i};
        task.group = i % 3 == 0 ? group : NULL;
        task.expire_after = i % 7 == 0 ? AN_HOUR : 0;
        ASSERT_OK(tpool_submit(pool, &task, NULL));
    }
    tpool_free(pool);
    tpool_group_free(group);
    ASSERT_EQ(next_in_order, 20000);
}

Test(admission, p09_a_new_thread_takes_the_head_of_the_queue)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .core_threads = 1, .max_threads = 2, .queue_capacity = 2);
    probe tasks[3] = {{.hold = &held}, {.hold = &held}, {.hold = &held}};
    submit_all(pool, tasks, 3);
    gate_await(&held, 2);
    ASSERT_EQ(counter_get(&tasks[0].runs), 1);
    ASSERT_EQ(counter_get(&tasks[2].runs), 0);
    open_and_free(&held, pool);
    ASSERT_ALL_END(tasks, TPOOL_OK);
}

Test(admission, p10_no_task_waits_behind_blocked_ones_while_a_worker_idles)
{
    tpool *pool = WARM_POOL(.core_threads = 4, .queue_capacity = TPOOL_UNBOUNDED);
    gate held = {0};
    counter ran = {0};
    for (int blocked = 0; blocked < 3; blocked++) {
        ASSERT_OK(tpool_execute(pool, gate_task, &held));
        for (int i = 0; i < 1000; i++)
            ASSERT_OK(tpool_execute(pool, count_task, &ran));
    }
    ASSERT_THAT(counter_reaches(&ran, 3000));
    open_and_free(&held, pool);
}

Test(admission, p10_n_tasks_meet_on_n_workers_straight_after_a_flood)
{
    tpool *pool = WARM_POOL(.core_threads = 6, .queue_capacity = TPOOL_UNBOUNDED);
    for (int round = 0; round < 40; round++) {
        for (int i = 0; i < round * 100; i++)
            ASSERT_OK(tpool_execute(pool, empty_task, NULL));
        gate meeting = {0};
        hold_workers(pool, &meeting, 6);
        gate_open(&meeting);
        ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
    }
    tpool_free(pool);
}

static void submit_then_block(probe *self)
{
    hold_workers(self->pool, self->context, 3);
    gate_open(self->context);
}

Test(admission, p10_a_task_that_submits_and_blocks_strands_nothing)
{
    tpool *pool = WARM_POOL(.core_threads = 4, .queue_capacity = 8);
    gate meeting = {0};
    run_in(pool, submit_then_block, &meeting);
    tpool_free(pool);
}
