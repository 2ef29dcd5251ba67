/* Futures and groups live apart from their pool and their tasks. */
#include "support/background.h"

SUITE(handles);

Test(handles, p06_futures_and_groups_outlive_the_pool)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    tpool_group *group = NEW_GROUP(.keep_results = true);
    probe task = {.task.group = group, .returns = 3}, timer = {.timer.delay = AN_HOUR};
    ASSERT_OK(submit(pool, &task));
    ASSERT_OK(schedule(pool, &timer));
    tpool_free(pool);

    ASSERT_THAT(!tpool_future_cancel(task.future));
    ASSERT_THAT(!tpool_future_cancel(timer.future));
    ASSERT_THAT(!tpool_future_run_now(timer.future));
    ASSERT_ENDS(&task, TPOOL_FAILED);
    ASSERT_ENDS(&timer, TPOOL_CANCELLED);

    tpool_result result;
    tpool_group_cancel(group);
    ASSERT_OK(tpool_group_next(group, 0, &result));
    ASSERT_EQ(result.result, 3);
    ASSERT_STATUS(tpool_group_wait(group, 0), TPOOL_FAILED);
    tpool_group_free(group);
}

Test(handles, p06_futures_and_groups_work_while_the_pool_is_being_freed)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 3);
    tpool_group *group = NEW_GROUP(0);
    probe tasks[3] = {[1].task.group = group};
    submit_all(pool, tasks, 3);
    background freeing;
    start_blocked_call(&freeing, call_free, pool);

    ASSERT_THAT(tpool_future_cancel(tasks[0].future));
    tpool_group_cancel(group);
    ASSERT_STATUS(tpool_group_wait(group, PATIENCE), TPOOL_CANCELLED);
    gate_open(&held);
    ASSERT_ENDS(&tasks[2], TPOOL_OK);
    ASSERT_ENDS(&tasks[1], TPOOL_CANCELLED);
    ASSERT_ENDS(&tasks[0], TPOOL_CANCELLED);
    finish_call(&freeing);
    tpool_group_free(group);
}

Test(handles, p06_cancelling_may_race_with_the_end_of_the_pool)
{
    for (int round = 0; round < 60; round++) {
        tpool *pool = NEW_POOL(.max_threads = 2, .queue_capacity = 8);
        tpool_group *group = NEW_GROUP(0);
        probe tasks[8] = {[5].task.group = group, [6].task.group = group};
        tpool_pause(pool);
        submit_all(pool, tasks, COUNT_OF(tasks));

        background freeing;
        start_call(&freeing, call_free, pool);
        counter_reaches(&tasks[0].runs, round % 2);
        tpool_group_cancel(group);
        for (size_t i = COUNT_OF(tasks); i-- > 0;) {
            tpool_future_cancel(tasks[i].future);
            tpool_status outcome = outcome_of(&tasks[i]);
            ASSERT_THAT(outcome == TPOOL_OK || outcome == TPOOL_CANCELLED);
        }
        tpool_group_free(group);
        finish_call(&freeing);
    }
}

Test(handles, p06_freeing_a_handle_neither_waits_nor_cancels)
{
    tpool *pool = NEW_POOL(.max_threads = 1, .queue_capacity = 1);
    tpool_group *group = NEW_GROUP(.keep_results = true);
    gate held = {0};
    probe tasks[] = {{.task.group = group, .hold = &held, .in_run = expect_no_stop},
                     {.task.group = group, .in_run = expect_no_stop}};
    submit_all(pool, tasks, 2);
    gate_await(&held, 1);
    tpool_future_free(tasks[0].future);
    tpool_future_free(tasks[1].future);
    tpool_group_free(group);

    open_and_free(&held, pool);
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        ASSERT_EQ(counter_get(&tasks[i].runs), 1);
        ASSERT_EQ(counter_get(&tasks[i].dones), 1);
    }
}

Test(handles, p06_members_keep_a_freed_group_alive_and_may_add_to_it)
{
    tpool *pool = NEW_POOL(.max_threads = 1, .queue_capacity = 1);
    tpool_group *group = NEW_GROUP(.keep_results = true);
    gate held = {0};
    probe child = {.task.group = group};
    probe parent = {.task.group = group, .hold = &held, .in_run = submit_follower};
    parent.context = &child;
    ASSERT_OK(submit(pool, &parent));
    tpool_group_free(group);

    open_and_free(&held, pool);
    ASSERT_ENDS(&parent, TPOOL_OK);
    ASSERT_ENDS(&child, TPOOL_OK);
}

Test(handles, null_handles_are_ignored)
{
    tpool_future_free(NULL);
    tpool_group_free(NULL);
    tpool_lane_free(NULL);
    tpool_free(NULL);
    ASSERT_THAT(!tpool_is_closing(NULL));
}
