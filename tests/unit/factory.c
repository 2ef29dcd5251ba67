/* Thread factories: names, stacks, hooks, and threads that fail to start. */
#include <errno.h>
#include <string.h>

#include "support/background.h"

SUITE(factory);

typedef struct {
    atomic_bool spawn_fails, hook_fails;
    _Atomic(gate *) hold_hook;
    counter starts, exits;
} nursery;

static int spawn(pthread_t *thread, void *(*start)(void *), void *arg, void *context)
{
    nursery *state = context;
    return state->spawn_fails ? EAGAIN : pthread_create(thread, NULL, start, arg);
}

static int start_hook(void **worker_data, void *context)
{
    nursery *state = context;
    gate *hold = state->hold_hook;
    if (hold)
        gate_pass(hold);
    if (state->hook_fails)
        return 1;
    pthread_t *owner = malloc(sizeof *owner);
    ASSERT_THAT(owner != NULL);
    *owner = pthread_self();
    *worker_data = owner;
    counter_add(&state->starts, 1);
    return 0;
}

static void expect_own_data(probe *self)
{
    (void)self;
    ASSERT_THAT(pthread_equal(*(pthread_t *)tpool_worker_data(), pthread_self()));
}

static void exit_hook(void *worker_data, void *context)
{
    ASSERT_THAT(pthread_equal(*(pthread_t *)worker_data, pthread_self()));
    free(worker_data);
    counter_add(&((nursery *)context)->exits, 1);
}

#define FACTORY(state)                                                                             \
    .factory = {.spawn = spawn,                                                                    \
                .on_thread_start = start_hook,                                                     \
                .on_thread_exit = exit_hook,                                                       \
                .context = (state)}

Test(factory, p16_with_no_worker_a_failed_start_refuses_until_threads_can_start)
{
    for (int failing_hook = 0; failing_hook < 2; failing_hook++) {
        nursery state = {.spawn_fails = !failing_hook, .hook_fails = failing_hook};
        tpool *pool = NEW_POOL(.core_threads = 2, .queue_capacity = 4, FACTORY(&state));
        probe refused = {0};
        ASSERT_STATUS(submit(pool, &refused), TPOOL_NO_THREAD);
        ASSERT_STATUS(tpool_execute(pool, count_task, &refused.runs), TPOOL_NO_THREAD);
        ASSERT_STATUS(tpool_prestart(pool), TPOOL_NO_THREAD);
        ASSERT_EQ(stats_of(pool).threads + stats_of(pool).accepted, 0);
        ASSERT_EQ(stats_of(pool).rejected, 2);

        state.spawn_fails = state.hook_fails = false;
        gate held = {0};
        hold_workers(pool, &held, 2);
        open_and_free(&held, pool);
        ASSERT_UNTOUCHED(&refused);
        ASSERT_EQ(counter_get(&state.exits), 2);
    }
}

Test(factory, p16_existing_workers_carry_on_until_there_is_no_room)
{
    nursery state = {0};
    tpool *pool = NEW_POOL(.core_threads = 3, .queue_capacity = 2, FACTORY(&state));
    gate held = {0};
    hold_workers(pool, &held, 1);
    state.spawn_fails = true;
    probe queued[2] = {0}, refused = {0};
    submit_all(pool, queued, 2);
    ASSERT_STATUS(submit(pool, &refused), TPOOL_NO_THREAD);
    ASSERT_STATUS(tpool_prestart(pool), TPOOL_NO_THREAD);
    ASSERT_EQ(stats_of(pool).threads, 1);

    open_and_free(&held, pool);
    ASSERT_ALL_END(queued, TPOOL_OK);
    ASSERT_UNTOUCHED(&refused);
}

Test(factory, p16_a_stack_that_cannot_be_had_means_no_thread)
{
    tpool *pool = NEW_POOL(.factory.stack_size = SIZE_MAX / 4 * 3);
    ASSERT_STATUS(tpool_execute(pool, empty_task, NULL), TPOOL_NO_THREAD);
    probe timer = {.timer.delay = 1};
    ASSERT_STATUS(schedule(pool, &timer), TPOOL_NO_THREAD);
    tpool_free(pool);
    ASSERT_UNTOUCHED(&timer);
}

Test(factory, p16_a_due_timer_waits_until_a_worker_can_start)
{
    nursery state = {.hook_fails = true};
    tpool *pool = NEW_POOL(.max_threads = 1, FACTORY(&state));
    probe timer = {.timer.delay = 1};
    ASSERT_OK(schedule(pool, &timer));
    ASSERT_STATUS(tpool_future_wait(timer.future, A_MOMENT, NULL), TPOOL_TIMEOUT);
    state.hook_fails = false;
    ASSERT_ENDS(&timer, TPOOL_OK);
    tpool_free(pool);
}

Test(factory, p02_p16_a_shutdown_does_not_wait_for_a_worker_that_never_starts)
{
    nursery state = {.spawn_fails = true};
    tpool *pool = NEW_POOL(.max_threads = 1, FACTORY(&state));
    probe timer = {0};
    ASSERT_OK(schedule(pool, &timer));
    ASSERT_OK(tpool_shutdown_within(pool, PATIENCE, 0));
    ASSERT_ENDS(&timer, TPOOL_CANCELLED);
    tpool_free(pool);
}

static int submit_from_hook(void **worker_data, void *context)
{
    (void)worker_data, (void)context;
    ASSERT_STATUS(tpool_execute(tpool_current(), empty_task, NULL), TPOOL_NO_THREAD);
    return 0;
}

Test(factory, p05_p17_the_first_workers_hook_does_not_wait_for_itself)
{
    tpool *pool = NEW_POOL(.max_threads = 2, .factory.on_thread_start = submit_from_hook);
    run_in(pool, NULL, NULL);
    tpool_free(pool);
}

Test(factory, p17_hooks_pair_up_on_retiring_and_on_shutdown)
{
    nursery state = {0};
    tpool *pool = NEW_POOL(.core_threads = 2, .max_threads = 4, .keep_alive = 1, FACTORY(&state));
    ASSERT_OK(tpool_prestart(pool));
    ASSERT_EQ(counter_get(&state.starts), 2);
    gate held = {0};
    hold_workers(pool, &held, 4);
    gate_open(&held);
    ASSERT_THAT(counter_reaches(&state.exits, 2));
    run_in(pool, expect_own_data, NULL);

    tpool_shutdown(pool);
    ASSERT_OK(tpool_wait_terminated(pool, PATIENCE));
    ASSERT_EQ(counter_get(&state.exits), counter_get(&state.starts));
    tpool_free(pool);
}

Test(factory, p17_a_submit_waits_for_the_hook_that_it_depends_on)
{
    for (int fails = 0; fails < 2; fails++) {
        gate in_hook = {0};
        nursery state = {.hold_hook = &in_hook, .hook_fails = fails};
        tpool *pool = NEW_POOL(.max_threads = 1, .queue_capacity = 4, FACTORY(&state));
        probe tasks[2] = {{.pool = pool}, {.pool = pool}};
        background submitters[2];
        start_call(&submitters[0], call_submit, &tasks[0]);
        gate_await(&in_hook, 1);
        start_blocked_call(&submitters[1], call_submit, &tasks[1]);
        ASSERT_THAT(!has_returned(&submitters[0]));
        ASSERT_EQ(stats_of(pool).accepted, 0);

        gate_open(&in_hook);
        for (int i = 0; i < 2; i++) {
            ASSERT_STATUS(finish_call(&submitters[i]), fails ? TPOOL_NO_THREAD : TPOOL_OK);
            if (!fails)
                ASSERT_ENDS(&tasks[i], TPOOL_OK);
        }
        tpool_free(pool);
        ASSERT_EQ(counter_get(&state.exits), !fails);
    }
}

Test(factory, p17_others_carry_on_while_a_hook_is_slow)
{
    nursery state = {0};
    tpool *pool = NEW_POOL(.max_threads = 2, FACTORY(&state));
    gate held = {0}, in_hook = {0};
    hold_workers(pool, &held, 1);
    state.hold_hook = &in_hook;
    probe slow = {.pool = pool};
    background submitter;
    start_call(&submitter, call_submit, &slow);
    gate_await(&in_hook, 1);

    gate_open(&held);
    EVENTUALLY(stats_of(pool).active == 0);
    run_in(pool, expect_own_data, NULL);
    gate_open(&in_hook);
    ASSERT_OK(finish_call(&submitter));
    ASSERT_ENDS(&slow, TPOOL_OK);
    tpool_free(pool);
}

static void expect_name(probe *self)
{
    char name[16];
    ASSERT_EQ(pthread_getname_np(pthread_self(), name, sizeof name), 0);
    if (strcmp(name, self->context) != 0)
        FAIL_TEST("the worker is named %s, not %s", name, (const char *)self->context);
}

static void expect_nth_name(const char *pool_name, unsigned number, char *expected)
{
    tpool *pool = NEW_POOL(.max_threads = number, .factory.name = pool_name);
    gate held = {0};
    hold_workers(pool, &held, number - 1);
    run_in(pool, expect_name, expected);
    open_and_free(&held, pool);
}

Test(factory, workers_are_numbered_and_a_long_name_is_cut_before_the_number)
{
    expect_nth_name(NULL, 1, "tpool-1");
    expect_nth_name("mail", 2, "mail-2");
    expect_nth_name("100%s", 1, "100%s-1");
    expect_nth_name("abcdefghijklmnopqrstuvwxyz", 1, "abcdefghijklm-1");
    expect_nth_name("abcdefghijklmnopqrstuvwxyz", 10, "abcdefghijkl-10");
    expect_nth_name("服务器太忙了", 1, "服务器太-1");
}

static void measure_stack(probe *self)
{
    pthread_attr_t attributes;
    ASSERT_EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
    ASSERT_EQ(pthread_attr_getstacksize(&attributes, self->context), 0);
    pthread_attr_destroy(&attributes);
}

static size_t stack_given(size_t stack_size)
{
    tpool *pool = NEW_POOL(.factory.stack_size = stack_size);
    size_t size;
    run_in(pool, measure_stack, &size);
    tpool_free(pool);
    return size;
}

Test(factory, stacks_have_the_size_asked_for_or_the_least_that_works)
{
    ASSERT_LE(stack_given(1), TPOOL_DEFAULT_STACK_SIZE / 2);
    ASSERT_GE(stack_given(0), TPOOL_DEFAULT_STACK_SIZE);
    ASSERT_GE(stack_given(2 * TPOOL_DEFAULT_STACK_SIZE + 1), 2 * TPOOL_DEFAULT_STACK_SIZE);
}
