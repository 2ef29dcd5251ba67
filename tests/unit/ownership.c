/* Who owns a task, and the order in which it ends. */
#include "support/probe.h"
#include "support/random.h"

SUITE(ownership);

static void forbid_drop(tpool_fn run, void *arg, tpool_status why, void *context)
{
    (void)run, (void)arg, (void)context;
    FAIL_TEST("on_drop was called: %s", tpool_strerror(why));
}

Test(ownership, p01_a_refused_submit_does_nothing)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .on_drop = forbid_drop);
    tpool_group *group = NEW_GROUP(0);
    probe refused = {.task.group = group};

    refused.future = (tpool_future *)&refused;
    ASSERT_STATUS(submit(pool, &refused), TPOOL_FULL);
    ASSERT_UNTOUCHED(&refused);
    ASSERT_STATUS(tpool_execute(pool, count_task, &refused.runs), TPOOL_FULL);
    ASSERT_STATUS(tpool_submit_with(pool, &refused.task, TPOOL_REJECT_BLOCK, 1, &refused.future),
                  TPOOL_TIMEOUT);
    refused.task.expire_after = -1;
    ASSERT_STATUS(submit(pool, &refused), TPOOL_INVALID);
    refused.task.expire_after = 0;
    tpool_shutdown(pool);
    ASSERT_STATUS(submit(pool, &refused), TPOOL_CLOSED);

    ASSERT_EQ(stats_of(pool).accepted, 1);
    ASSERT_EQ(group_stats_of(group).pending, 0);
    open_and_free(&held, pool);
    ASSERT_UNTOUCHED(&refused);
    ASSERT_OK(tpool_group_wait(group, 0));
    tpool_group_free(group);
}

enum upset {
    DRAIN,
    STOP,
    CANCEL,
    EXPIRE,
    SHRINK,
    UPSETS
};

static void overfill_then(enum upset upset, tpool_reject policy)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 2, .queue_capacity = 3, .reject = policy,
                            .block_timeout = 1, .expire_after = upset == EXPIRE ? TPOOL_MS(1) : 0);
    probe tasks[8] = {0};
    size_t accepted = 0;
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        accepted += submit(pool, &tasks[accepted]) == TPOOL_OK;
    ASSERT_GE(accepted, 3);

    if (upset == STOP)
        tpool_shutdown_now(pool);
    for (size_t i = 0; upset == CANCEL && i < accepted; i++)
        tpool_future_cancel(tasks[i].future);
    if (upset == EXPIRE)
        EVENTUALLY(stats_of(pool).queued == 0);
    if (upset == SHRINK)
        ASSERT_OK(tpool_reconfigure(pool, &(tpool_config){.max_threads = 1}));

    open_and_free(&held, pool);
    for (size_t i = 0; i < accepted; i++)
        ASSERT_THAT(outcome_of(&tasks[i]) != TPOOL_TIMEOUT);
}

Test(ownership, p02_one_outcome_under_every_policy_and_upset)
{
    for (tpool_reject policy = TPOOL_REJECT_FAIL; policy <= TPOOL_REJECT_BLOCK; policy++)
        for (enum upset upset = DRAIN; upset < UPSETS; upset++)
            overfill_then(upset, policy);
}

Test(ownership, p02_one_outcome_when_cancel_races_with_the_workers)
{
    tpool *pool = NEW_POOL(.max_threads = 3, .queue_capacity = 16);
    rng random = {2};
    for (int round = 0; round < 300; round++) {
        probe tasks[16] = {0};
        bool cancelled[COUNT_OF(tasks)] = {0};
        submit_all(pool, tasks, COUNT_OF(tasks));
        for (size_t i = 0; i < COUNT_OF(tasks); i++) {
            uint64_t victim = rng_below(&random, COUNT_OF(tasks));
            if (tpool_future_cancel(tasks[victim].future)) {
                ASSERT_THAT(!cancelled[victim]);
                cancelled[victim] = true;
            }
        }
        for (size_t i = 0; i < COUNT_OF(tasks); i++)
            ASSERT_ENDS(&tasks[i], cancelled[i] ? TPOOL_CANCELLED : TPOOL_OK);
    }
    tpool_free(pool);
}

Test(ownership, p03_place_and_counters_come_before_done_and_waiters_after)
{
    tpool *pool = WARM_POOL(.max_threads = 1);
    tpool_group *group = NEW_GROUP(0);
    gate in_done = {0};
    probe first = {.task.group = group, .hold_done = &in_done}, second = {0};
    ASSERT_OK(submit(pool, &first));
    gate_await(&in_done, 1);

    ASSERT_EQ(stats_of(pool).active, 0);
    ASSERT_EQ(stats_of(pool).completed, 2);
    ASSERT_PENDING(&first);
    ASSERT_STATUS(tpool_group_wait(group, 0), TPOOL_TIMEOUT);
    ASSERT_STATUS(tpool_wait_idle(pool, A_MOMENT), TPOOL_TIMEOUT);
    ASSERT_OK(submit(pool, &second));
    tpool_shutdown(pool);
    ASSERT_STATUS(tpool_wait_terminated(pool, A_MOMENT), TPOOL_TIMEOUT);

    open_and_free(&in_done, pool);
    ASSERT_ENDS(&first, TPOOL_OK);
    ASSERT_ENDS(&second, TPOOL_OK);
    tpool_group_free(group);
}

Test(ownership, p03_the_future_resolves_before_the_group)
{
    tpool *pool = WARM_POOL(.max_threads = 1);
    tpool_task task = {.run = empty_task, .group = NEW_GROUP(0)};
    for (int i = 0; i < 500; i++) {
        tpool_future *future;
        ASSERT_OK(tpool_submit(pool, &task, &future));
        ASSERT_OK(tpool_group_wait(task.group, PATIENCE));
        ASSERT_OK(tpool_future_wait(future, 0, NULL));
        tpool_future_free(future);
    }
    tpool_group_free(task.group);
    tpool_free(pool);
}

Test(ownership, p03_submit_wait_submit_is_never_refused)
{
    tpool *pool = WARM_POOL(.max_threads = 1);
    for (int i = 0; i < 500; i++) {
        run_in(pool, NULL, NULL);
        ASSERT_OK(tpool_execute(pool, empty_task, NULL));
        ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
    }
    ASSERT_EQ(stats_of(pool).rejected, 0);
    tpool_free(pool);
}

Test(ownership, p03_cancelling_a_running_task_only_asks)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    gate held = {0};
    probe running = {.hold = &held, .in_run = sleep_until_stopped, .returns = 7};
    ASSERT_OK(submit(pool, &running));
    gate_await(&held, 1);

    ASSERT_THAT(!tpool_future_cancel(running.future));
    ASSERT_PENDING(&running);
    ASSERT_STATUS(tpool_execute(pool, empty_task, NULL), TPOOL_FULL);
    open_and_free(&held, pool);
    ASSERT_ENDS(&running, TPOOL_FAILED);
}

/* Nothing but the pool orders these accesses, so the sanitizers see any gap. */
static int double_it(void *number)
{
    *(int *)number *= 2;
    return 0;
}

static void add_one(void *number, tpool_status outcome, int result)
{
    (void)outcome, (void)result;
    *(int *)number += 1;
}

Test(ownership, p03_p04_writes_are_visible_and_arg_is_free_after_any_wait)
{
    tpool *pool = WARM_POOL(.max_threads = 2);
    tpool_group *group = NEW_GROUP(0);
    for (int i = 0; i < 900; i++) {
        int *number = malloc(sizeof *number);
        ASSERT_THAT(number != NULL);
        *number = i;
        tpool_task task = {.run = double_it, .arg = number, .done = add_one, .group = group};
        tpool_future *future;
        ASSERT_OK(tpool_submit(pool, &task, &future));
        ASSERT_OK(i % 3 == 0   ? tpool_future_wait(future, PATIENCE, NULL)
                  : i % 3 == 1 ? tpool_group_wait(group, PATIENCE)
                               : tpool_wait_idle(pool, PATIENCE));
        ASSERT_EQ(*number, 2 * i + 1);
        free(number);
        tpool_future_free(future);
    }
    tpool_group_free(group);
    tpool_free(pool);
}

Test(ownership, p04_plain_tasks_see_and_publish_writes)
{
    tpool *pool = WARM_POOL(.max_threads = 3, .queue_capacity = TPOOL_UNBOUNDED);
    static int numbers[20000];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        numbers[i] = (int)i;
        ASSERT_OK(tpool_execute(pool, double_it, &numbers[i]));
    }
    ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        ASSERT_EQ(numbers[i], 2 * i);
    tpool_free(pool);
}

Test(ownership, the_task_is_copied)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 1);
    probe queued = {0};
    ASSERT_OK(submit(pool, &queued));
    queued.task = (tpool_task){0};
    open_and_free(&held, pool);
    ASSERT_ENDS(&queued, TPOOL_OK);
}
