/* Closing, draining and freeing a pool. */
#include "heap.h"
#include "support/background.h"
#include "support/process.h"

SUITE(shutdown);

static void expect_closed(tpool *pool)
{
    probe refused = {0};
    ASSERT_THAT(tpool_is_closing(pool));
    ASSERT_STATUS(tpool_execute(pool, count_task, &refused.runs), TPOOL_CLOSED);
    ASSERT_STATUS(schedule(pool, &refused), TPOOL_CLOSED);
    for (tpool_reject policy = TPOOL_REJECT_FAIL; policy <= TPOOL_REJECT_BLOCK; policy++)
        ASSERT_STATUS(tpool_submit_with(pool, &refused.task, policy, AN_HOUR, NULL), TPOOL_CLOSED);
    ASSERT_UNTOUCHED(&refused);
}

Test(shutdown, p11_a_closed_pool_refuses_under_every_policy_and_drains)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 2);
    probe queued[2] = {{.in_run = expect_no_stop}, {.in_run = expect_no_stop}};
    submit_all(pool, queued, 2);
    ASSERT_THAT(!tpool_is_closing(pool));
    tpool_shutdown(pool);
    expect_closed(pool);

    gate_open(&held);
    ASSERT_OK(tpool_wait_terminated(pool, PATIENCE));
    ASSERT_ALL_END(queued, TPOOL_OK);
    expect_closed(pool);
    ASSERT_EQ(stats_of(pool).threads, 0);
    tpool_free(pool);
}

static counter visited;

static int walk_tree(void *depth)
{
    ASSERT_THAT(tpool_is_closing(tpool_current()));
    for (int i = 0; depth && i < 2; i++)
        ASSERT_OK(tpool_execute(tpool_current(), walk_tree, (void *)((intptr_t)depth - 1)));
    return count_task(&visited);
}

Test(shutdown, p11_the_pools_own_tasks_may_submit_while_it_drains)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 3, .queue_capacity = TPOOL_UNBOUNDED);
    ASSERT_OK(tpool_execute(pool, walk_tree, (void *)10));
    tpool_shutdown(pool);
    open_and_free(&held, pool);
    ASSERT_EQ(counter_get(&visited), 2047);
}

static void close_then_need_company(probe *self)
{
    tpool_shutdown(self->pool);
    nap(A_MOMENT);
    hold_workers(self->pool, self->context, 2);
    gate_open(self->context);
}

Test(shutdown, p10_p11_a_draining_pool_still_finds_workers_for_its_own_submits)
{
    tpool *pool = WARM_POOL(.core_threads = 3, .queue_capacity = 8);
    gate meeting = {0};
    run_in(pool, close_then_need_company, &meeting);
    tpool_free(pool);
}

static void expect_context_closed(probe *self)
{
    expect_closed(self->context);
}

Test(shutdown, p11_the_exception_covers_neither_other_pools_nor_shutdown_now)
{
    tpool *pool = NEW_POOL(.max_threads = 2), *other = NEW_POOL(.max_threads = 1);
    gate held = {0};
    probe own = {.hold = &held, .in_run = expect_context_closed, .context = pool};
    ASSERT_OK(submit(pool, &own));
    gate_await(&held, 1);
    tpool_shutdown(pool);
    run_in(other, expect_context_closed, pool);
    tpool_shutdown_now(pool);
    open_and_free(&held, pool);
    ASSERT_ENDS(&own, TPOOL_OK);
    tpool_free(other);
}

Test(shutdown, p02_p22_shutdown_now_cancels_every_kind_of_waiting_task)
{
    tpool *pool = NEW_POOL(.max_threads = 1, .queue_capacity = 4);
    tpool_lane *lane = new_lane(pool, 1, 1);
    gate held = {0};
    probe running = {.hold = &held, .in_run = sleep_until_stopped};
    probe waiting[] = {{.task.priority = TPOOL_PRIORITY_LOW},
                       {.task.priority = TPOOL_PRIORITY_HIGH},
                       {.task.expire_after = AN_HOUR},
                       {.task.lane = lane},
                       {.task.lane = lane}};
    ASSERT_OK(submit(pool, &running));
    gate_await(&held, 1);
    submit_all(pool, waiting, COUNT_OF(waiting));
    ASSERT_OK(tpool_execute(pool, count_task, &visited));

    tpool_shutdown(pool);
    tpool_shutdown_now(pool);
    ASSERT_EQ(stats_of(pool).cancelled, 6);
    ASSERT_ALL_END(waiting, TPOOL_CANCELLED);
    open_and_free(&held, pool);
    ASSERT_ENDS(&running, TPOOL_OK);
    ASSERT_EQ(counter_get(&visited), 0);
    tpool_lane_free(lane);
}

static tpool_status shut_down_twice(void *pool)
{
    for (int i = 0; i < 2; i++) {
        tpool_shutdown(pool);
        tpool_shutdown_now(pool);
    }
    return tpool_wait_terminated(pool, PATIENCE);
}

static void count_call(void *calls)
{
    counter_add(calls, 1);
}

Test(shutdown, p22_any_number_of_threads_may_shut_down_at_once)
{
    for (int round = 0; round < 20; round++) {
        counter terminations = {0};
        tpool *pool = NEW_POOL(.max_threads = 2, .queue_capacity = 4, .on_terminated = count_call,
                               .context = &terminations);
        probe tasks[6];
        for (size_t i = 0; i < COUNT_OF(tasks); i++)
            tasks[i] = (probe){.in_run = sleep_until_stopped};
        submit_all(pool, tasks, COUNT_OF(tasks));
        background closers[3];
        for (size_t i = 0; i < COUNT_OF(closers); i++)
            start_call(&closers[i], shut_down_twice, pool);
        for (size_t i = 0; i < COUNT_OF(closers); i++)
            ASSERT_OK(finish_call(&closers[i]));
        for (size_t i = 0; i < COUNT_OF(tasks); i++)
            ASSERT_THAT(outcome_of(&tasks[i]) != TPOOL_TIMEOUT);
        tpool_free(pool);
        ASSERT_EQ(counter_get(&terminations), 1);
    }
}

Test(shutdown, termination_needs_a_shutdown_but_no_thread)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    ASSERT_OK(tpool_wait_idle(pool, 0));
    ASSERT_STATUS(tpool_wait_terminated(pool, 0), TPOOL_TIMEOUT);
    background waiter;
    start_blocked_call(&waiter, call_wait_terminated, pool);
    tpool_shutdown(pool);
    ASSERT_OK(finish_call(&waiter));
    tpool_free(pool);
}

Test(shutdown, a_pool_that_ends_with_its_last_task_is_idle_and_counts_it)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1);
    background waiter;
    start_blocked_call(&waiter, call_wait_idle, pool);
    tpool_shutdown(pool);
    gate_open(&held);
    ASSERT_OK(tpool_wait_terminated(pool, PATIENCE));
    ASSERT_EQ(stats_of(pool).completed, 1);
    ASSERT_OK(finish_call(&waiter));
    tpool_free(pool);
}

Test(shutdown, p22_free_waits_for_calls_already_blocked_in_the_pool)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .reject = TPOOL_REJECT_BLOCK,
                            .block_timeout = TPOOL_FOREVER);
    probe refused = {0};
    background submitter, idle, terminated;
    start_blocked_submit(&submitter, pool, &refused);
    start_blocked_call(&idle, call_wait_idle, pool);
    start_blocked_call(&terminated, call_wait_terminated, pool);
    background freeing;
    start_blocked_call(&freeing, call_free, pool);

    ASSERT_STATUS(finish_call(&submitter), TPOOL_CLOSED);
    gate_open(&held);
    finish_call(&freeing);
    ASSERT_OK(finish_call(&idle));
    ASSERT_OK(finish_call(&terminated));
}

static tpool_status call_cancel(void *future)
{
    return tpool_future_cancel(future) ? TPOOL_OK : TPOOL_FAILED;
}

static void read_stats(probe *self)
{
    ASSERT_EQ(stats_of(self->pool).cancelled, 1);
}

Test(shutdown, p22_free_waits_for_a_callback_on_an_outside_thread)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    gate in_done = {0};
    probe task = {.hold_done = &in_done, .in_done = read_stats};
    tpool_pause(pool);
    ASSERT_OK(submit(pool, &task));
    background canceller, freeing;
    start_call(&canceller, call_cancel, task.future);
    gate_await(&in_done, 1);
    start_blocked_call(&freeing, call_free, pool);

    gate_open(&in_done);
    finish_call(&freeing);
    ASSERT_OK(finish_call(&canceller));
    ASSERT_ENDS(&task, TPOOL_CANCELLED);
}

static tpool_reject linger(tpool *pool, const tpool_task *task, void *in_handler)
{
    (void)pool, (void)task;
    gate_pass(in_handler);
    return TPOOL_REJECT_CALLER_RUNS;
}

Test(shutdown, p11_p22_termination_waits_for_on_full_and_that_submit_is_refused)
{
    gate held = {0}, in_handler = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .on_full = linger, .context = &in_handler);
    probe refused = {.pool = pool};
    background submitter;
    start_call(&submitter, call_submit, &refused);
    gate_await(&in_handler, 1);
    tpool_shutdown(pool);
    gate_open(&held);
    ASSERT_STATUS(tpool_wait_terminated(pool, A_MOMENT), TPOOL_TIMEOUT);

    open_and_free(&in_handler, pool);
    ASSERT_STATUS(finish_call(&submitter), TPOOL_CLOSED);
    ASSERT_UNTOUCHED(&refused);
}

static pthread_key_t last_words;

static void slow_thread_destructor(void *ended)
{
    nap(A_MOMENT);
    counter_add(ended, 1);
}

static int arm_destructor(void **worker_data, void *ended)
{
    (void)worker_data;
    return pthread_setspecific(last_words, ended);
}

Test(shutdown, p22_free_joins_every_thread_retired_ones_too)
{
    ASSERT_EQ(pthread_key_create(&last_words, slow_thread_destructor), 0);
    counter ended = {0};
    tpool *pool = NEW_POOL(.core_threads = 2, .max_threads = 4, .keep_alive = 1,
                           .factory = {.on_thread_start = arm_destructor, .context = &ended});
    gate held = {0};
    hold_workers(pool, &held, 4);
    gate_open(&held);
    EVENTUALLY(stats_of(pool).threads < 4);
    tpool_free(pool);
    ASSERT_EQ(counter_get(&ended), 4);
}

static void free_own_pool(probe *self)
{
    tpool_free(self->pool);
}

static void expect_gone(long heap_before)
{
    EVENTUALLY(heap_in_use() == heap_before);
    EVENTUALLY(threads_named("tpool-").count == 0);
}

Test(shutdown, p22_a_task_or_its_done_may_free_the_pool)
{
    for (int from_done = 0; from_done < 2; from_done++) {
        long before = heap_in_use();
        tpool *pool = WARM_POOL(.max_threads = 2, .queue_capacity = 2);
        gate held = {0};
        probe tasks[4] = {{.hold = &held}, {.hold = &held}}, timer = {.timer.delay = AN_HOUR};
        *(from_done ? &tasks[0].in_done : &tasks[0].in_run) = free_own_pool;
        submit_all(pool, tasks, 4);
        ASSERT_OK(schedule(pool, &timer));
        gate_open(&held);
        ASSERT_ALL_END(tasks, TPOOL_OK);
        ASSERT_ENDS(&timer, TPOOL_CANCELLED);
        expect_gone(before);
    }
}

Test(shutdown, p22_a_callback_on_an_outside_or_the_timer_thread_may_free_the_pool)
{
    for (int expires = 0; expires < 2; expires++) {
        long before = heap_in_use();
        tpool *pool = WARM_POOL(.max_threads = 1);
        gate submitted = {0};
        probe task = {.task.expire_after = expires, .hold_done = &submitted};
        task.in_done = free_own_pool;
        tpool_pause(pool);
        ASSERT_OK(submit(pool, &task));
        gate_open(&submitted);
        ASSERT_THAT(expires || tpool_future_cancel(task.future));
        ASSERT_ENDS(&task, expires ? TPOOL_EXPIRED : TPOOL_CANCELLED);
        expect_gone(before);
    }
}

Test(shutdown, within_says_ok_when_the_pool_drains)
{
    tpool *pool = NEW_POOL(.max_threads = 1, .queue_capacity = 2);
    probe tasks[3] = {[2].in_run = expect_no_stop};
    submit_all(pool, tasks, 3);
    ASSERT_OK(tpool_shutdown_within(pool, PATIENCE, 0));
    ASSERT_OK(tpool_wait_terminated(pool, 0));
    ASSERT_ALL_END(tasks, TPOOL_OK);
    tpool_free(pool);
}

Test(shutdown, within_stops_what_outlasts_the_grace_period)
{
    tpool *pool = NEW_POOL(.max_threads = 1, .queue_capacity = 1);
    probe tasks[2] = {{.in_run = sleep_until_stopped}};
    submit_all(pool, tasks, 2);
    ASSERT_THAT(counter_reaches(&tasks[0].runs, 1));
    int64_t start = now();
    ASSERT_STATUS(tpool_shutdown_within(pool, A_MOMENT, PATIENCE), TPOOL_CANCELLED);
    ASSERT_ENDS(&tasks[0], TPOOL_OK);
    ASSERT_ENDS(&tasks[1], TPOOL_CANCELLED);
    ASSERT_GE(tasks[1].ended_at - start, A_MOMENT);
    tpool_free(pool);
}

Test(shutdown, within_times_out_on_a_task_that_will_not_stop)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1);
    int64_t start = now();
    ASSERT_STATUS(tpool_shutdown_within(pool, TPOOL_MS(2), TPOOL_MS(3)), TPOOL_TIMEOUT);
    ASSERT_GE(now() - start, TPOOL_MS(5));
    open_and_free(&held, pool);
}

static void shut_down_from_inside(probe *self)
{
    ASSERT_STATUS(tpool_shutdown_within(self->pool, 0, AN_HOUR), TPOOL_DEADLOCK);
    ASSERT_THAT(tpool_is_closing(self->pool));
    expect_no_stop(self);
}

Test(shutdown, p20_within_only_shuts_down_from_inside)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    run_in(pool, shut_down_from_inside, NULL);
    tpool_free(pool);
}
