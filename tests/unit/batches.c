/* Submitting an array of tasks. */
#include "support/probe.h"

SUITE(batches);

enum {
    BATCH = 6
};

typedef struct {
    probe probes[BATCH];
    journal order;
    size_t taken;
} batch;

static tpool_status submit_batch(tpool *pool, batch *work)
{
    tpool_task tasks[BATCH];
    tpool_future *futures[BATCH];
    for (int i = 0; i < BATCH; i++) {
        work->probes[i].journal = &work->order;
        work->probes[i].mark = (char)('a' + i);
        tasks[i] = *task_of(pool, &work->probes[i]);
        futures[i] = (tpool_future *)work;
    }
    tpool_status status = tpool_submit_batch(pool, tasks, BATCH, futures, &work->taken);
    for (int i = 0; i < BATCH; i++)
        work->probes[i].future = futures[i];
    return status;
}

static void expect_taken(batch *work, size_t taken, const char *order)
{
    ASSERT_EQ(work->taken, taken);
    for (size_t i = 0; i < taken; i++)
        ASSERT_ENDS(&work->probes[i], TPOOL_OK);
    for (size_t i = taken; i < BATCH; i++)
        ASSERT_UNTOUCHED(&work->probes[i]);
    cr_assert_str_eq(work->order.text, order);
}

Test(batches, p01_a_batch_stops_at_the_first_refusal)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 4);
    batch work = {0};
    ASSERT_STATUS(submit_batch(pool, &work), TPOOL_FULL);
    open_and_free(&held, pool);
    expect_taken(&work, 4, "abcd");
}

Test(batches, p01_a_batch_stops_at_an_invalid_task)
{
    tpool *pool = NEW_POOL(.max_threads = 1, .queue_capacity = BATCH);
    batch work = {.probes[2].task.expire_after = -1};
    ASSERT_STATUS(submit_batch(pool, &work), TPOOL_INVALID);
    tpool_free(pool);
    expect_taken(&work, 2, "ab");
}

Test(batches, p11_a_closed_pool_takes_none)
{
    tpool *pool = NEW_POOL(.max_threads = 1, .queue_capacity = BATCH);
    batch work = {0};
    tpool_shutdown(pool);
    ASSERT_STATUS(submit_batch(pool, &work), TPOOL_CLOSED);
    tpool_free(pool);
    expect_taken(&work, 0, "");
}

Test(batches, a_batch_larger_than_the_pool_can_block_its_way_in)
{
    tpool *pool =
        WARM_POOL(.max_threads = 1, .reject = TPOOL_REJECT_BLOCK, .block_timeout = PATIENCE);
    batch work = {0};
    ASSERT_OK(submit_batch(pool, &work));
    expect_taken(&work, BATCH, "abcdef");
    tpool_free(pool);
}

Test(batches, each_task_meets_the_policy)
{
    gate held = {0};
    tpool *pool =
        HELD_POOL(&held, .max_threads = 1, .queue_capacity = 2, .reject = TPOOL_REJECT_CALLER_RUNS);
    batch work = {0};
    ASSERT_OK(submit_batch(pool, &work));
    open_and_free(&held, pool);
    expect_taken(&work, BATCH, "cdefab");
}

Test(batches, p08_p10_a_plain_batch_fills_a_pool_exactly_and_reaches_every_worker)
{
    tpool *pool = WARM_POOL(.core_threads = 3, .max_threads = 5, .queue_capacity = 2000);
    gate held = {0};
    static tpool_task tasks[3000];
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        tasks[i] = (tpool_task){.run = gate_task, .arg = &held};
    size_t taken;
    ASSERT_STATUS(tpool_submit_batch(pool, tasks, COUNT_OF(tasks), NULL, &taken), TPOOL_FULL);
    ASSERT_EQ(taken, 2005);
    gate_await(&held, 5);
    open_and_free(&held, pool);
    ASSERT_EQ(counter_get(&held.arrived), 2005);
}

static void count_done(void *count, tpool_status outcome, int result)
{
    (void)outcome, (void)result;
    counter_add(count, 1);
}

Test(batches, a_task_among_plain_ones_keeps_what_it_asks_for)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 100);
    /* A submit that could set a new peak of the queue takes no short cut. */
    fill_pool(pool, empty_task, NULL);
    gate_open(&held);
    ASSERT_OK(tpool_wait_idle(pool, PATIENCE));

    tpool_pause(pool);
    counter dones = {0}, late_runs = {0};
    tpool_group *group = NEW_GROUP(.keep_results = false);
    tpool_lane *lane = new_lane(pool, 1, 0);
    const struct {
        tpool_task task;
        tpool_status status;
    } cases[] = {
        {{.run = empty_task, .arg = &dones, .done = count_done}, TPOOL_OK},
        {{.run = empty_task, .group = group}, TPOOL_OK},
        {{.run = count_task, .arg = &late_runs, .expire_after = 1}, TPOOL_OK},
        {{.run = empty_task, .lane = lane}, TPOOL_OK},
        {{.run = empty_task, .lane = lane}, TPOOL_FULL},
        {{.run = empty_task, .priority = (tpool_priority)7}, TPOOL_INVALID},
        {{.run = NULL}, TPOOL_INVALID},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tpool_task tasks[] = {{.run = empty_task}, cases[i].task, {.run = empty_task}};
        size_t taken;
        ASSERT_STATUS(tpool_submit_batch(pool, tasks, 3, NULL, &taken), cases[i].status);
        ASSERT_EQ(taken, cases[i].status == TPOOL_OK ? 3 : 1);
    }
    ASSERT_STATUS(tpool_group_wait(group, 0), TPOOL_TIMEOUT);
    tpool_lane_free(lane);
    tpool_group_free(group);
    tpool_free(pool);
    ASSERT_EQ(counter_get(&dones), 1);
    ASSERT_EQ(counter_get(&late_runs), 0);
}

Test(batches, an_empty_batch_succeeds)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    size_t taken = 9;
    ASSERT_OK(tpool_submit_batch(pool, NULL, 0, NULL, &taken));
    ASSERT_EQ(taken, 0);
    ASSERT_EQ(stats_of(pool).threads, 0);
    tpool_free(pool);
}
