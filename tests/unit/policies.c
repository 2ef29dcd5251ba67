/* What a full pool does with one more task. Blocking has a file of its own. */
#include "support/background.h"

SUITE(policies);

Test(policies, discard_accepts_the_task_and_drops_it)
{
    gate held = {0};
    tpool *pool =
        HELD_POOL(&held, .max_threads = 1, .queue_capacity = 1, .reject = TPOOL_REJECT_DISCARD);
    probe tasks[2] = {0};
    submit_all(pool, tasks, 2);
    ASSERT_ENDS(&tasks[1], TPOOL_DISCARDED);
    ASSERT_EQ(stats_of(pool).discarded, 1);
    ASSERT_EQ(stats_of(pool).rejected, 0);
    open_and_free(&held, pool);
    ASSERT_ENDS(&tasks[0], TPOOL_OK);
}

Test(policies, discard_oldest_keeps_the_newest)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 2,
                            .reject = TPOOL_REJECT_DISCARD_OLDEST);
    probe tasks[5] = {0};
    submit_all(pool, tasks, 5);
    open_and_free(&held, pool);
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        ASSERT_ENDS(&tasks[i], i < 3 ? TPOOL_DISCARDED : TPOOL_OK);
}

Test(policies, discard_oldest_drops_the_newcomer_when_nothing_waits)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .reject = TPOOL_REJECT_DISCARD_OLDEST);
    probe newcomer = {0};
    ASSERT_OK(submit(pool, &newcomer));
    ASSERT_ENDS(&newcomer, TPOOL_DISCARDED);
    open_and_free(&held, pool);
}

Test(policies, a_submit_may_bring_its_own_policy)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .reject = TPOOL_REJECT_BLOCK,
                            .block_timeout = TPOOL_FOREVER);
    counter ran = {0};
    tpool_task task = {.run = count_task, .arg = &ran};
    ASSERT_STATUS(tpool_submit_with(pool, &task, TPOOL_REJECT_FAIL, AN_HOUR, NULL), TPOOL_FULL);
    ASSERT_STATUS(tpool_submit_with(pool, &task, TPOOL_REJECT_BLOCK, 0, NULL), TPOOL_TIMEOUT);
    ASSERT_STATUS(tpool_submit_with(pool, &task, (tpool_reject)99, 0, NULL), TPOOL_INVALID);
    ASSERT_OK(tpool_submit_with(pool, &task, TPOOL_REJECT_DISCARD, 0, NULL));
    ASSERT_EQ(counter_get(&ran), 0);
    ASSERT_OK(tpool_submit_with(pool, &task, TPOOL_REJECT_CALLER_RUNS, 0, NULL));
    ASSERT_EQ(counter_get(&ran), 1);
    open_and_free(&held, pool);
}

typedef struct {
    tpool_reject answer;
    gate *release;
    int calls;
    tpool_task task;
    pthread_t thread;
} handler;

static tpool_reject handle_full(tpool *pool, const tpool_task *task, void *context)
{
    handler *state = context;
    state->calls++;
    state->task = *task;
    state->thread = pthread_self();
    if (state->release) {
        gate_open(state->release);
        EVENTUALLY(stats_of(pool).active == 0);
    }
    return state->answer;
}

Test(policies, on_full_runs_on_the_submitter_and_picks_the_policy)
{
    gate held = {0};
    handler state = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .on_full = handle_full, .context = &state,
                            .block_timeout = TPOOL_MS(1));
    ASSERT_EQ(state.calls, 0);

    static const tpool_status answers[] = {
        [TPOOL_REJECT_FAIL] = TPOOL_FULL, [TPOOL_REJECT_BLOCK] = TPOOL_TIMEOUT};
    counter ran = {0};
    for (state.answer = TPOOL_REJECT_FAIL; state.answer <= TPOOL_REJECT_BLOCK; state.answer++)
        ASSERT_STATUS(tpool_execute(pool, count_task, &ran), answers[state.answer]);
    ASSERT_EQ(state.calls, 5);
    ASSERT_EQ(counter_get(&ran), 1);
    ASSERT_EQ(stats_of(pool).discarded, 2);
    ASSERT_THAT(state.task.run == count_task && state.task.arg == &ran);
    ASSERT_THAT(pthread_equal(state.thread, pthread_self()));

    ASSERT_EQ(fill_pool(pool, empty_task, NULL), 0);
    ASSERT_EQ(state.calls, 5);
    open_and_free(&held, pool);
}

Test(policies, room_that_appears_during_on_full_is_used)
{
    gate held = {0};
    handler state = {.answer = TPOOL_REJECT_FAIL, .release = &held};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .on_full = handle_full, .context = &state);
    run_in(pool, NULL, NULL);
    ASSERT_EQ(state.calls, 1);
    ASSERT_EQ(stats_of(pool).rejected, 0);
    tpool_free(pool);
}

Test(policies, p13_caller_runs_the_whole_task_before_the_submit_returns)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .reject = TPOOL_REJECT_CALLER_RUNS);
    tpool_group *group = NEW_GROUP(0);
    probe task = {.task.group = group, .returns = -4};
    ASSERT_OK(submit(pool, &task));
    ASSERT_STATUS(tpool_group_wait(group, 0), TPOOL_FAILED);
    ASSERT_THAT(pthread_equal(task.run_thread, pthread_self()));
    ASSERT_ENDS(&task, TPOOL_FAILED);
    ASSERT_EQ(stats_of(pool).accepted, 2);
    ASSERT_EQ(stats_of(pool).failed, 1);
    open_and_free(&held, pool);
    tpool_group_free(group);
}

Test(policies, p13_a_caller_run_task_is_active_holds_no_place_and_delays_the_end)
{
    gate held = {0}, in_caller = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .reject = TPOOL_REJECT_CALLER_RUNS);
    probe task = {.pool = pool, .hold = &in_caller, .in_run = sleep_until_stopped};
    background caller;
    start_call(&caller, call_submit, &task);
    gate_await(&in_caller, 1);
    ASSERT_EQ(stats_of(pool).active, 2);

    gate_open(&held);
    EVENTUALLY(stats_of(pool).active == 1);
    gate again = {0};
    ASSERT_EQ(fill_pool(pool, gate_task, &again), 1);
    gate_open(&again);
    ASSERT_STATUS(tpool_wait_idle(pool, A_MOMENT), TPOOL_TIMEOUT);
    tpool_shutdown_now(pool);
    ASSERT_STATUS(tpool_wait_terminated(pool, A_MOMENT), TPOOL_TIMEOUT);

    open_and_free(&in_caller, pool);
    ASSERT_OK(finish_call(&caller));
    ASSERT_ENDS(&task, TPOOL_OK);
}

static void expect_no_worker_data(probe *self)
{
    ASSERT_THAT(tpool_worker_data() == NULL);
    ASSERT_THAT(tpool_current() == self->pool);
}

static void overflow_into_this_worker(probe *self)
{
    run_in(self->context, expect_no_worker_data, NULL);
    ASSERT_THAT(tpool_worker_data() != NULL);
    ASSERT_THAT(tpool_current() == self->pool);
}

Test(policies, p13_a_caller_run_task_has_no_worker_data_even_on_a_worker)
{
    gate held = {0};
    tpool_config config = {.max_threads = 1,
                           .reject = TPOOL_REJECT_CALLER_RUNS,
                           .factory = {.on_thread_start = share_context, .context = &held}};
    tpool *full = held_pool(&held, &config), *other = new_pool(&config);
    run_in(full, expect_no_worker_data, NULL);
    run_in(other, overflow_into_this_worker, full);
    run_in(other, overflow_into_this_worker, other);
    tpool_free(other);
    open_and_free(&held, full);
}

Test(policies, p13_caller_runs_gives_full_on_a_lane_or_a_paused_pool)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .reject = TPOOL_REJECT_CALLER_RUNS);
    tpool_lane *lane = new_lane(pool, 1, 0);
    probe admitted = {.task.lane = lane}, in_lane = {.task.lane = lane}, plain = {0};
    ASSERT_OK(submit(pool, &admitted));
    ASSERT_STATUS(submit(pool, &in_lane), TPOOL_FULL);
    tpool_pause(pool);
    ASSERT_STATUS(submit(pool, &plain), TPOOL_FULL);

    open_and_free(&held, pool);
    ASSERT_ENDS(&admitted, TPOOL_OK);
    ASSERT_UNTOUCHED(&in_lane);
    ASSERT_UNTOUCHED(&plain);
    tpool_lane_free(lane);
}
