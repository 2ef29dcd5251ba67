/* How a running task hears that it should stop. */
#include <sys/socket.h>
#include <unistd.h>

#include "support/background.h"

SUITE(stopping);

Test(stopping, outside_a_task_nothing_stops_and_sleep_just_sleeps)
{
    ASSERT_THAT(!tpool_stop_requested());
    ASSERT_STATUS(tpool_on_stop(free, NULL), TPOOL_INVALID);
    ASSERT_EQ(tpool_missed_ticks(), 0);
    ASSERT_OK(tpool_sleep(0));
    ASSERT_OK(tpool_sleep(INT64_MIN));
    int64_t start = now();
    ASSERT_OK(tpool_sleep(TPOOL_MS(2)));
    ASSERT_GE(now() - start, TPOOL_MS(2));
}

static void sleep_a_moment(probe *self)
{
    ASSERT_OK(tpool_sleep(A_MOMENT));
    ASSERT_GE(now() - self->started_at, A_MOMENT);
}

Test(stopping, each_kind_of_request_cuts_a_sleep_short_and_spares_the_next_task)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    tpool_group *group = NEW_GROUP(0);
    for (int kind = 0; kind < 3; kind++) {
        run_in(pool, sleep_a_moment, NULL);
        probe sleeper = {.task.group = group, .in_run = sleep_until_stopped};
        ASSERT_OK(submit(pool, &sleeper));
        ASSERT_THAT(counter_reaches(&sleeper.runs, 1));
        nap(TPOOL_MS(1));
        if (kind == 0)
            ASSERT_THAT(!tpool_future_cancel(sleeper.future));
        else if (kind == 1)
            tpool_group_cancel(group);
        else
            tpool_shutdown_now(pool);
        ASSERT_ENDS(&sleeper, TPOOL_OK);
        ASSERT_OK(tpool_group_wait(group, PATIENCE));
    }
    tpool_group_free(group);
    tpool_free(pool);
}

static void hang_up(void *socket)
{
    ASSERT_EQ(shutdown(*(int *)socket, SHUT_RDWR), 0);
}

static counter reading;

static int read_until_stopped(void *socket)
{
    char byte;
    ASSERT_OK(tpool_on_stop(hang_up, socket));
    counter_add(&reading, 1);
    ASSERT_EQ(read(*(int *)socket, &byte, 1), 0);
    ASSERT_STATUS(tpool_sleep(AN_HOUR), TPOOL_CANCELLED);
    return 0;
}

Test(stopping, callbacks_free_plain_tasks_that_are_blocked_in_a_read)
{
    tpool *pool = NEW_POOL(.max_threads = 3);
    int sockets[3][2];
    for (int i = 0; i < 3; i++) {
        ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets[i]), 0);
        ASSERT_OK(tpool_execute(pool, read_until_stopped, &sockets[i][0]));
    }
    ASSERT_THAT(counter_reaches(&reading, 3));
    ASSERT_STATUS(tpool_shutdown_within(pool, 0, PATIENCE), TPOOL_CANCELLED);
    tpool_free(pool);
}

typedef struct {
    tpool *pool;
    gate registered;
    gate *hold; /* the callback passes this */
    counter calls;
    pthread_t thread;
    void (*then)(void); /* what the task does after passing registered */
} listener;

static void note_stop(void *arg)
{
    listener *state = arg;
    state->thread = pthread_self();
    ASSERT_EQ(stats_of(state->pool).active, 1);
    if (state->hold)
        gate_pass(state->hold);
    counter_add(&state->calls, 1);
}

static void forbid_stop(void *arg)
{
    (void)arg;
    FAIL_TEST("a replaced or removed stop callback ran");
}

static void listen_for_stop(probe *self)
{
    listener *state = self->context;
    state->pool = self->pool;
    ASSERT_OK(tpool_on_stop(forbid_stop, NULL));
    ASSERT_OK(tpool_on_stop(note_stop, state));
    gate_pass(&state->registered);
    if (state->then)
        state->then();
}

Test(stopping, p05_the_latest_callback_runs_once_on_the_thread_that_asks)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    listener state = {0};
    probe task = {.in_run = listen_for_stop, .context = &state};
    ASSERT_OK(submit(pool, &task));
    gate_await(&state.registered, 1);
    tpool_future_cancel(task.future);
    ASSERT_EQ(counter_get(&state.calls), 1);
    ASSERT_THAT(pthread_equal(state.thread, pthread_self()));

    tpool_future_cancel(task.future);
    tpool_shutdown_now(pool);
    open_and_free(&state.registered, pool);
    ASSERT_ENDS(&task, TPOOL_OK);
    ASSERT_EQ(counter_get(&state.calls), 1);
}

static void listen_too_late(probe *self)
{
    listener state = {.pool = self->pool};
    ASSERT_OK(tpool_on_stop(note_stop, &state));
    ASSERT_EQ(counter_get(&state.calls), 1);
}

Test(stopping, a_callback_set_after_the_request_runs_at_once)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    gate held = {0};
    probe task = {.hold = &held, .in_run = listen_too_late};
    ASSERT_OK(submit(pool, &task));
    gate_await(&held, 1);
    tpool_future_cancel(task.future);
    open_and_free(&held, pool);
    ASSERT_ENDS(&task, TPOOL_OK);
}

static void leave_a_callback(probe *self)
{
    (void)self;
    ASSERT_OK(tpool_on_stop(forbid_stop, NULL));
}

static void remove_callback(void)
{
    ASSERT_OK(tpool_on_stop(NULL, NULL));
}

static void set_remove_and_stop(probe *self)
{
    leave_a_callback(self);
    remove_callback();
    tpool_shutdown_now(self->pool);
}

Test(stopping, null_or_the_end_of_the_task_removes_a_callback)
{
    tpool *pool = NEW_POOL(.max_threads = 2);
    gate held = {0};
    run_in(pool, leave_a_callback, NULL);
    hold_workers(pool, &held, 1);
    run_in(pool, set_remove_and_stop, NULL);
    open_and_free(&held, pool);
}

static counter moved_on;

static void remove_and_move_on(void)
{
    remove_callback();
    counter_add(&moved_on, 1);
}

static tpool_status call_shutdown_now(void *pool)
{
    tpool_shutdown_now(pool);
    return TPOOL_OK;
}

Test(stopping, removing_a_callback_or_ending_waits_while_it_runs)
{
    for (int removes = 0; removes < 2; removes++) {
        tpool *pool = NEW_POOL(.max_threads = 1);
        gate in_callback = {0};
        listener state = {.hold = &in_callback, .then = removes ? remove_and_move_on : NULL};
        probe task = {.in_run = listen_for_stop, .context = &state};
        ASSERT_OK(submit(pool, &task));
        gate_await(&state.registered, 1);
        background stopper;
        start_call(&stopper, call_shutdown_now, pool);
        gate_await(&in_callback, 1);

        gate_open(&state.registered);
        nap(A_MOMENT);
        ASSERT_EQ(counter_get(&moved_on) + counter_get(&task.dones), 0);
        gate_open(&in_callback);
        ASSERT_ENDS(&task, TPOOL_OK);
        ASSERT_EQ(counter_get(&moved_on), removes);
        finish_call(&stopper);
        tpool_free(pool);
    }
}
