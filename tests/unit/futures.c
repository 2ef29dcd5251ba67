/* Waiting for one task, and cancelling it. */
#include "heap.h"
#include "support/background.h"

SUITE(futures);

Test(futures, any_number_of_threads_may_wait_any_number_of_times)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    gate held = {0};
    probe task = {.hold = &held, .returns = INT32_MIN};
    ASSERT_OK(submit(pool, &task));
    background waiters[4];
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        start_blocked_call(&waiters[i], call_future_wait, task.future);
    ASSERT_STATUS(tpool_future_wait(task.future, TPOOL_MS(1), NULL), TPOOL_TIMEOUT);

    gate_open(&held);
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        ASSERT_STATUS(finish_call(&waiters[i]), TPOOL_FAILED);
    ASSERT_STATUS(tpool_future_wait(task.future, -1, NULL), TPOOL_FAILED);
    ASSERT_THAT(!tpool_future_cancel(task.future));
    ASSERT_ENDS(&task, TPOOL_FAILED);
    tpool_free(pool);
}

static tpool_status wait_in_short_spells(void *future)
{
    tpool_status status;
    while ((status = tpool_future_wait(future, TPOOL_US(20), NULL)) == TPOOL_TIMEOUT)
        continue;
    return status;
}

static void work_briefly(probe *self)
{
    (void)self;
    nap(TPOOL_US(100));
}

Test(futures, time_limits_may_race_with_each_other_and_with_the_end)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    for (int round = 0; round < 100; round++) {
        probe task = {.in_run = work_briefly};
        background other;
        ASSERT_OK(submit(pool, &task));
        start_call(&other, wait_in_short_spells, task.future);
        ASSERT_OK(wait_in_short_spells(task.future));
        ASSERT_OK(finish_call(&other));
        ASSERT_ENDS(&task, TPOOL_OK);
    }
    tpool_free(pool);
}

Test(futures, p19_cancelling_frees_the_place_at_once_while_every_worker_is_stuck)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 2, .queue_capacity = 3);
    probe tasks[3] = {0};
    submit_all(pool, tasks, 3);
    background waiter;
    start_blocked_call(&waiter, call_future_wait, tasks[1].future);

    ASSERT_THAT(tpool_future_cancel(tasks[1].future));
    ASSERT_EQ(counter_get(&tasks[1].dones), 1);
    ASSERT_EQ(stats_of(pool).queued, 2);
    ASSERT_EQ(fill_pool(pool, empty_task, NULL), 1);
    ASSERT_THAT(!tpool_future_cancel(tasks[1].future));
    ASSERT_STATUS(finish_call(&waiter), TPOOL_CANCELLED);

    open_and_free(&held, pool);
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        ASSERT_ENDS(&tasks[i], i == 1 ? TPOOL_CANCELLED : TPOOL_OK);
}

static tpool_future *queue_one(tpool *pool, const tpool_task *task)
{
    tpool_future *future;
    ASSERT_OK(tpool_submit(pool, task, &future));
    return future;
}

Test(futures, p19_cancelled_entries_do_not_pile_up_behind_a_stuck_head)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 200);
    counter ran = {0};
    tpool_task task = {.run = count_task, .arg = &ran};
    tpool_future *previous = queue_one(pool, &task);
    long before = heap_in_use();
    for (int i = 0; i < 100000; i++) {
        if (i % 1000 == 0)
            ASSERT_OK(tpool_execute(pool, count_task, &ran));
        /* Each victim has a live task behind it, so trimming the tail is not enough. */
        tpool_future *next = queue_one(pool, &task);
        ASSERT_THAT(tpool_future_cancel(previous));
        tpool_future_free(previous);
        previous = next;
    }
    ASSERT_LE(heap_in_use() - before, SPARE_MEMORY);
    tpool_future_free(previous);
    open_and_free(&held, pool);
    ASSERT_EQ(counter_get(&ran), 101);
}

Test(futures, p09_p19_cancelling_keeps_the_order_of_the_rest)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = TPOOL_UNBOUNDED);
    journal order = {0};
    static probe tasks[5000];
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        tasks[i] = (probe){.journal = &order, .mark = (char)('a' + i / 500)};
    submit_all(pool, tasks, COUNT_OF(tasks));
    /* 2999 shares no factor with the count, so this visits every task, out of order. */
    for (size_t step = 0; step < COUNT_OF(tasks); step++) {
        size_t i = step * 2999 % COUNT_OF(tasks);
        if (i % 500 != 250)
            ASSERT_THAT(tpool_future_cancel(tasks[i].future));
    }
    open_and_free(&held, pool);
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        ASSERT_ENDS(&tasks[i], i % 500 == 250 ? TPOOL_OK : TPOOL_CANCELLED);
    cr_assert_str_eq(order.text, "abcdefghij");
}
