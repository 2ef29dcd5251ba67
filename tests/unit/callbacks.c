/* Where callbacks run, and what they may do. */
#include "support/background.h"

SUITE(callbacks);

static tpool *hooked_pool;
static journal called;

static tpool_status use_pool(void *pool)
{
    stats_of(pool);
    config_of(pool);
    tpool_unpause(pool);
    return TPOOL_OK;
}

/* From a second thread too, which a recursive lock would not let through. */
static void reenter(char mark)
{
    background other;
    use_pool(hooked_pool);
    start_call(&other, use_pool, hooked_pool);
    finish_call(&other);
    journal_write(&called, mark);
}

static int reentrant_spawn(pthread_t *thread, void *(*start)(void *), void *arg, void *context)
{
    (void)context;
    reenter('p');
    return pthread_create(thread, NULL, start, arg);
}

static int reentrant_start(void **worker_data, void *context)
{
    (void)worker_data, (void)context;
    reenter('s');
    return 0;
}

static void reentrant_exit(void *worker_data, void *context)
{
    (void)worker_data, (void)context;
    reenter('x');
}

static void reentrant_before(tpool_fn run, void *arg, void *context)
{
    (void)run, (void)arg, (void)context;
    reenter('b');
}

static void reentrant_after(tpool_fn run, void *arg, int result, void *context)
{
    (void)run, (void)arg, (void)result, (void)context;
    reenter('a');
}

static tpool_reject reentrant_full(tpool *pool, const tpool_task *task, void *context)
{
    (void)pool, (void)task, (void)context;
    reenter('f');
    return TPOOL_REJECT_DISCARD;
}

static void reentrant_drop(tpool_fn run, void *arg, tpool_status why, void *context)
{
    (void)run, (void)arg, (void)why, (void)context;
    reenter('o');
}

static void reentrant_terminated(void *context)
{
    (void)context;
    reenter('t');
}

static void reentrant_done(probe *self)
{
    ASSERT_THAT(tpool_current() == self->pool);
    reenter('d');
}

Test(callbacks, p05_every_callback_may_call_back_into_the_pool)
{
    hooked_pool = NEW_POOL(.max_threads = 1, .queue_capacity = 1, .on_full = reentrant_full,
                           .on_drop = reentrant_drop, .before_task = reentrant_before,
                           .after_task = reentrant_after, .on_terminated = reentrant_terminated,
                           .factory = {.spawn = reentrant_spawn,
                                       .on_thread_start = reentrant_start,
                                       .on_thread_exit = reentrant_exit});
    gate held = {0};
    probe running = {.hold = &held, .in_done = reentrant_done};
    probe cancelled = {.in_done = reentrant_done};
    ASSERT_OK(submit(hooked_pool, &running));
    gate_await(&held, 1);
    ASSERT_OK(submit(hooked_pool, &cancelled));
    ASSERT_OK(tpool_execute(hooked_pool, empty_task, NULL));
    ASSERT_THAT(tpool_future_cancel(cancelled.future));

    open_and_free(&held, hooked_pool);
    ASSERT_ENDS(&running, TPOOL_OK);
    ASSERT_ENDS(&cancelled, TPOOL_CANCELLED);
    cr_assert_str_eq(called.text, "psbfodadxt");
}

Test(callbacks, p05_done_runs_on_the_thread_that_ran_or_dropped_the_task)
{
    gate held = {0};
    tpool *pool =
        NEW_POOL(.max_threads = 1, .queue_capacity = 1, .reject = TPOOL_REJECT_DISCARD_OLDEST);
    probe running = {.hold = &held}, dropped[3] = {0};
    ASSERT_OK(submit(pool, &running));
    gate_await(&held, 1);
    submit_all(pool, dropped, 2);
    ASSERT_THAT(tpool_future_cancel(dropped[1].future));
    ASSERT_OK(submit(pool, &dropped[2]));
    tpool_shutdown_now(pool);

    for (size_t i = 0; i < COUNT_OF(dropped); i++) {
        ASSERT_EQ(counter_get(&dropped[i].dones), 1);
        ASSERT_THAT(pthread_equal(dropped[i].done_thread, pthread_self()));
        ASSERT_ENDS(&dropped[i], i == 0 ? TPOOL_DISCARDED : TPOOL_CANCELLED);
    }
    open_and_free(&held, pool);
    ASSERT_ENDS(&running, TPOOL_OK);
    ASSERT_THAT(pthread_equal(running.done_thread, running.run_thread));
}

static void expect_full(tpool *pool)
{
    probe refused = {.task.priority = TPOOL_PRIORITY_HIGH};
    ASSERT_STATUS(submit(pool, &refused), TPOOL_FULL);
    ASSERT_STATUS(tpool_execute(pool, count_task, &refused.runs), TPOOL_FULL);
    for (tpool_reject policy = TPOOL_REJECT_FAIL; policy <= TPOOL_REJECT_BLOCK; policy++)
        ASSERT_STATUS(tpool_submit_with(pool, &refused.task, policy, TPOOL_FOREVER, NULL),
                      TPOOL_FULL);
    ASSERT_UNTOUCHED(&refused);
}

/* The first submit takes the place that the ending task has just freed. */
static void submit_until_full(probe *self)
{
    ASSERT_OK(tpool_execute(self->pool, count_task, self->context));
    expect_full(self->pool);
}

Test(callbacks, p05_a_submit_from_done_never_blocks_discards_or_runs)
{
    for (tpool_reject policy = TPOOL_REJECT_FAIL; policy <= TPOOL_REJECT_BLOCK; policy++) {
        tpool *pool = NEW_POOL(.max_threads = 1, .queue_capacity = 1, .reject = policy,
                               .block_timeout = TPOOL_FOREVER, .displace = true);
        gate held = {0};
        counter followers = {0};
        probe running = {.hold = &held, .in_done = submit_until_full, .context = &followers};
        probe cancelled = {.in_done = submit_until_full, .context = &followers};
        ASSERT_OK(submit(pool, &running));
        gate_await(&held, 1);
        ASSERT_OK(submit(pool, &cancelled));
        ASSERT_THAT(tpool_future_cancel(cancelled.future));
        gate_open(&held);

        ASSERT_ENDS(&running, TPOOL_OK);
        ASSERT_ENDS(&cancelled, TPOOL_CANCELLED);
        tpool_free(pool);
        ASSERT_EQ(counter_get(&followers), 2);
    }
}

static tpool_reject forbid_on_full(tpool *pool, const tpool_task *task, void *context)
{
    (void)pool, (void)task, (void)context;
    FAIL_TEST("on_full was called");
}

static void submit_from_drop(tpool_fn run, void *arg, tpool_status why, void *drops)
{
    (void)run, (void)arg, (void)why;
    expect_full(tpool_current());
    counter_add(drops, 1);
}

Test(callbacks, p05_a_submit_from_on_drop_skips_on_full)
{
    gate held = {0};
    counter drops = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .on_full = forbid_on_full,
                            .on_drop = submit_from_drop, .context = &drops);
    ASSERT_OK(
        tpool_submit_with(pool, &(tpool_task){.run = empty_task}, TPOOL_REJECT_DISCARD, 0, NULL));
    ASSERT_EQ(counter_get(&drops), 1);
    open_and_free(&held, pool);
}

static void submit_to_other_pool(probe *self)
{
    expect_full(self->context);
}

Test(callbacks, p05_a_submit_from_done_does_not_block_on_another_pool)
{
    gate held = {0};
    tpool *full = HELD_POOL(&held, .max_threads = 1, .reject = TPOOL_REJECT_BLOCK,
                            .block_timeout = TPOOL_FOREVER);
    tpool *pool = NEW_POOL(.max_threads = 1);
    probe task = {.in_done = submit_to_other_pool, .context = full};
    ASSERT_OK(submit(pool, &task));
    ASSERT_ENDS(&task, TPOOL_OK);
    tpool_free(pool);
    open_and_free(&held, full);
}

static void expect_own_pool(probe *self)
{
    ASSERT_THAT(tpool_current() == self->pool);
}

Test(callbacks, the_current_pool_is_known_only_inside_it)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    run_in(pool, expect_own_pool, NULL);
    ASSERT_THAT(tpool_current() == NULL);
    ASSERT_THAT(tpool_worker_data() == NULL);
    tpool_free(pool);
}
