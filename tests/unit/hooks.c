/* The pool's hooks around tasks, for dropped tasks and at its end. */
#include "support/probe.h"

SUITE(hooks);

static journal events;
static _Thread_local void *begun;

static int fail_with_seven(void *arg)
{
    ASSERT_THAT(begun == arg);
    journal_write(&events, 'r');
    return 7;
}

static void before(tpool_fn run, void *arg, void *context)
{
    ASSERT_THAT(run == fail_with_seven && context == &events);
    ASSERT_GE(stats_of(tpool_current()).active, 1);
    begun = arg;
    journal_write(&events, '<');
}

static void after(tpool_fn run, void *arg, int result, void *context)
{
    ASSERT_THAT(run == fail_with_seven && arg == begun && result == 7 && context == &events);
    ASSERT_GE(stats_of(tpool_current()).active, 1);
    journal_write(&events, '>');
}

static void done(void *arg, tpool_status outcome, int result)
{
    (void)arg, (void)outcome, (void)result;
    journal_write(&events, 'd');
}

Test(hooks, before_and_after_surround_every_kind_of_run_and_no_drop)
{
    tpool *pool =
        NEW_POOL(.max_threads = 1, .before_task = before, .after_task = after, .context = &events);
    tpool_task task = {.run = fail_with_seven, .arg = &task, .done = done, .group = NEW_GROUP(0)};
    ASSERT_OK(tpool_execute(pool, fail_with_seven, pool));
    ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
    ASSERT_OK(tpool_schedule(pool, &task, &(tpool_timer){.delay = 1}, NULL));
    ASSERT_STATUS(tpool_group_wait(task.group, PATIENCE), TPOOL_FAILED);
    tpool_pause(pool);
    ASSERT_OK(tpool_submit(pool, &task, NULL));
    tpool_shutdown_now(pool);
    tpool_free(pool);
    tpool_group_free(task.group);
    cr_assert_str_eq(events.text, "<r><r>dd");
}

static void note_before(tpool_fn run, void *arg, void *context)
{
    (void)run, (void)arg;
    journal_write(context, '<');
}

static void note_after(tpool_fn run, void *arg, int result, void *context)
{
    (void)run, (void)arg, (void)result;
    journal_write(context, '>');
}

static void run_two_nested(probe *self)
{
    probe helped = {.journal = &events, .mark = 'h'}, overflow = {.journal = &events, .mark = 'c'};
    ASSERT_OK(submit(self->pool, &helped));
    ASSERT_OK(submit(self->pool, &overflow));
    ASSERT_OK(tpool_future_wait(helped.future, TPOOL_FOREVER, NULL));
    ASSERT_ENDS(&helped, TPOOL_OK);
    ASSERT_ENDS(&overflow, TPOOL_OK);
}

Test(hooks, runs_by_a_caller_or_a_waiter_get_them_too)
{
    tpool *pool =
        NEW_POOL(.max_threads = 1, .queue_capacity = 1, .before_task = note_before,
                 .after_task = note_after, .reject = TPOOL_REJECT_CALLER_RUNS, .context = &events);
    run_in(pool, run_two_nested, NULL);
    cr_assert_str_eq(events.text, "<<c><h>>");
    tpool_free(pool);
}

static void record_drop(tpool_fn run, void *arg, tpool_status why, void *context)
{
    ASSERT_THAT(run == empty_task);
    ASSERT_STATUS(why, (tpool_status)(uintptr_t)arg);
    counter_add(context, 1);
}

static tpool_task to_be(tpool_status fate)
{
    return (tpool_task){.run = empty_task, .arg = (void *)(uintptr_t)fate};
}

Test(hooks, p02_on_drop_hears_of_every_task_that_has_no_done_and_never_runs)
{
    gate held = {0};
    counter drops = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 2, .on_drop = record_drop,
                            .reject = TPOOL_REJECT_DISCARD_OLDEST, .context = &drops);
    tpool_task expires = to_be(TPOOL_EXPIRED), discarded = to_be(TPOOL_DISCARDED),
               cancelled = to_be(TPOOL_CANCELLED);
    expires.expire_after = 1;
    ASSERT_OK(tpool_submit(pool, &expires, NULL));
    ASSERT_THAT(counter_reaches(&drops, 1));

    probe has_done = {0};
    ASSERT_OK(tpool_submit(pool, &discarded, NULL));
    ASSERT_OK(submit(pool, &has_done));
    ASSERT_OK(tpool_submit(pool, &cancelled, NULL));
    ASSERT_OK(tpool_schedule(pool, &cancelled, &(tpool_timer){.delay = AN_HOUR}, NULL));
    tpool_shutdown_now(pool);
    open_and_free(&held, pool);
    ASSERT_ENDS(&has_done, TPOOL_CANCELLED);
    ASSERT_EQ(counter_get(&drops), 4);
}

static gate in_terminated;

static void note_exit(void *worker_data, void *context)
{
    (void)worker_data, (void)context;
    journal_write(&events, 'x');
}

static void note_terminated(void *context)
{
    ASSERT_STATUS(tpool_wait_terminated(tpool_current(), TPOOL_FOREVER), TPOOL_DEADLOCK);
    journal_write(context, 't');
    gate_pass(&in_terminated);
}

Test(hooks, on_terminated_comes_once_after_the_last_worker_and_before_the_wait_ends)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 3, .on_terminated = note_terminated,
                            .context = &events, .factory.on_thread_exit = note_exit);
    tpool_shutdown(pool);
    gate_open(&held);
    gate_await(&in_terminated, 1);
    ASSERT_STATUS(tpool_wait_terminated(pool, TPOOL_MS(2)), TPOOL_TIMEOUT);
    open_and_free(&in_terminated, pool);
    cr_assert_str_eq(events.text, "xxxt");
}

Test(hooks, on_terminated_also_comes_for_a_pool_that_was_never_used)
{
    gate_open(&in_terminated);
    tpool_free(NEW_POOL(.on_terminated = note_terminated, .context = &events));
    cr_assert_str_eq(events.text, "t");
}
