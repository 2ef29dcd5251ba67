/* What a pool costs while it has nothing to do. */
#include "heap.h"
#include "support/probe.h"
#include "support/process.h"

SUITE(resources);

/* A thread may still be on its way to sleep, so allow a few tries at finding the pool still. A
 * pool that polls more often than the window is long never passes. */
static void expect_stillness(int threads)
{
    for (int attempt = 0; attempt < 10; attempt++) {
        thread_census before;
        EVENTUALLY((before = threads_named("still"), before.asleep == threads));
        nap(TPOOL_MS(250));
        thread_census after = threads_named("still");
        if (after.asleep == threads && after.switches == before.switches)
            return;
    }
    FAIL_TEST("the pool's threads keep waking");
}

Test(resources, p27_an_idle_pool_never_wakes_whatever_it_has_done_or_awaits)
{
    tpool *plain = WARM_POOL(.core_threads = 3, .queue_capacity = 1000, .factory.name = "still");
    for (int i = 0; i < 1000; i++)
        ASSERT_OK(tpool_execute(plain, empty_task, NULL));

    tpool *full =
        WARM_POOL(.max_threads = 2, .shed = true, .expire_after = AN_HOUR, .factory.name = "still");
    probe timer = {.timer = {.delay = AN_HOUR, .period = TPOOL_MS(1)}};
    ASSERT_OK(schedule(full, &timer));
    run_in(full, NULL, NULL);

    expect_stillness(3 + 2 + 1);
    tpool_free(plain);
    tpool_free(full);
    ASSERT_ENDS(&timer, TPOOL_CANCELLED);
}

Test(resources, a_pool_without_timers_has_no_timer_thread)
{
    tpool *pool = WARM_POOL(.max_threads = 2, .measure_times = true);
    ASSERT_EQ(threads_named("tpool").count, 2);
    tpool_free(pool);
}

Test(resources, p27_memory_does_not_follow_the_limits)
{
    long before = heap_in_use();
    tpool *pool = NEW_POOL(.max_threads = TPOOL_THREAD_LIMIT, .queue_capacity = 1000000000);
    run_in(pool, NULL, NULL);
    ASSERT_LE(heap_in_use() - before, SPARE_MEMORY);
    tpool_free(pool);
    ASSERT_EQ(heap_in_use(), before);
}

enum {
    BURST = 200000
};

static void expect_shrinking_after(const tpool_task *task, void (*end_burst)(tpool *pool))
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 2, .queue_capacity = TPOOL_UNBOUNDED);
    long before = heap_in_use();
    for (int i = 0; i < BURST; i++)
        ASSERT_OK(tpool_submit(pool, task, NULL));
    ASSERT_GE(heap_in_use() - before, 10 * SPARE_MEMORY);
    end_burst(pool);
    gate_open(&held);
    ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
    EVENTUALLY(heap_in_use() - before <= SPARE_MEMORY);
    tpool_free(pool);
}

Test(resources, p27_memory_shrinks_after_a_burst_of_plain_tasks)
{
    expect_shrinking_after(&(tpool_task){.run = empty_task}, tpool_unpause);
    expect_shrinking_after(&(tpool_task){.run = empty_task}, tpool_shutdown_now);
}

Test(resources, p27_memory_shrinks_after_a_burst_of_tasks_with_records)
{
    tpool_task task = {.run = empty_task,
                       .group = NEW_GROUP(0),
                       .expire_after = AN_HOUR,
                       .priority = TPOOL_PRIORITY_LOW};
    expect_shrinking_after(&task, tpool_unpause);
    tpool_group_free(task.group);
}
