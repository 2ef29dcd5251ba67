#include "support/background.h"

SUITE(statistics);

Test(statistics, count_every_outcome_and_remember_peaks)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 2, .queue_capacity = 6);
    probe tasks[6] = {{.returns = 1}, {.returns = 2}};
    submit_all(pool, tasks, 6);
    tpool_task extra = {.run = empty_task};
    for (int i = 0; i < 5; i++)
        ASSERT_STATUS(tpool_submit(pool, &extra, NULL), TPOOL_FULL);
    for (int i = 0; i < 4; i++)
        ASSERT_OK(tpool_submit_with(pool, &extra, TPOOL_REJECT_DISCARD, 0, NULL));
    for (int i = 3; i < 6; i++)
        ASSERT_THAT(tpool_future_cancel(tasks[i].future));
    extra.expire_after = 1;
    ASSERT_OK(tpool_submit(pool, &extra, NULL));
    EVENTUALLY(stats_of(pool).expired == 1);
    ASSERT_EQ(stats_of(pool).active, 2);
    ASSERT_EQ(stats_of(pool).queued, 3);

    gate_open(&held);
    ASSERT_OK(tpool_shutdown_within(pool, PATIENCE, 0));
    ASSERT_STATUS(tpool_execute(pool, empty_task, NULL), TPOOL_CLOSED);
    tpool_stats stats = stats_of(pool);
    ASSERT_EQ(stats.accepted, 13);
    ASSERT_EQ(stats.rejected, 6);
    ASSERT_EQ(stats.completed, 5);
    ASSERT_EQ(stats.failed, 2);
    ASSERT_EQ(stats.cancelled, 3);
    ASSERT_EQ(stats.discarded, 4);
    ASSERT_EQ(stats.peak_queued, 6);
    ASSERT_EQ(stats.peak_threads, 2);
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        ASSERT_ENDS(&tasks[i], i < 2 ? TPOOL_FAILED : i < 3 ? TPOOL_OK : TPOOL_CANCELLED);
    tpool_free(pool);
}

Test(statistics, the_peak_of_a_plain_queue_is_seen_without_polling)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 5000);
    for (int i = 0; i < 777; i++)
        ASSERT_OK(tpool_execute(pool, empty_task, NULL));
    gate_open(&held);
    ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
    ASSERT_EQ(stats_of(pool).peak_queued, 777);
    tpool_free(pool);
}

static int fail_task(void *unused)
{
    (void)unused;
    return 1;
}

static tpool_status offer_failures(void *pool)
{
    for (int i = 0; i < 30000; i++) {
        tpool_status status = tpool_execute(pool, fail_task, NULL);
        ASSERT_THAT(status == TPOOL_OK || status == TPOOL_FULL);
    }
    return TPOOL_OK;
}

Test(statistics, p08_every_snapshot_under_load_adds_up_and_nothing_is_miscounted)
{
    tpool *pool = WARM_POOL(.max_threads = 2, .queue_capacity = 50);
    background producers[3];
    for (size_t i = 0; i < COUNT_OF(producers); i++)
        start_call(&producers[i], offer_failures, pool);
    tpool_stats last = stats_of(pool);
    while (!has_returned(&producers[2])) {
        tpool_stats stats = stats_of(pool);
        ASSERT_LE(stats.queued + stats.active, 52);
        ASSERT_LE(stats.active, 2);
        ASSERT_LE(stats.failed, stats.completed);
        ASSERT_GE(stats.accepted, last.accepted);
        ASSERT_GE(stats.completed, last.completed);
        last = stats;
    }
    for (size_t i = 0; i < COUNT_OF(producers); i++)
        finish_call(&producers[i]);
    ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
    last = stats_of(pool);
    ASSERT_EQ(last.accepted + last.rejected, 2 + 90000);
    ASSERT_EQ(last.failed, last.completed - 2);
    tpool_free(pool);
}

Test(statistics, times_are_zero_unless_asked_for)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 1);
    ASSERT_EQ(fill_pool(pool, empty_task, NULL), 1);
    ASSERT_EQ(stats_of(pool).oldest_wait, 0);
    gate_open(&held);
    ASSERT_OK(tpool_wait_idle(pool, PATIENCE));
    ASSERT_EQ(stats_of(pool).wait_p99 + stats_of(pool).run_p99, 0);
    tpool_free(pool);
}

Test(statistics, the_oldest_wait_covers_every_level_and_lane)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 4, .measure_times = true);
    tpool_lane *lane = new_lane(pool, 1, 0);
    probe tasks[4] = {{.task.priority = TPOOL_PRIORITY_LOW},
                      {.task.lane = lane},
                      [3].task.priority = TPOOL_PRIORITY_HIGH};
    int64_t queued_by[4];
    for (int i = 0; i < 4; i++) {
        ASSERT_OK(submit(pool, &tasks[i]));
        queued_by[i] = now();
        nap(TPOOL_MS(2));
    }
    for (int i = 0; i < 4; i++) {
        int64_t least = now() - queued_by[i];
        tpool_duration oldest = stats_of(pool).oldest_wait;
        ASSERT_GE(oldest, least);
        ASSERT_LE(oldest, now() - tasks[i].submitted_at);
        ASSERT_THAT(tpool_future_cancel(tasks[i].future));
    }
    ASSERT_EQ(stats_of(pool).oldest_wait, 0);
    ASSERT_ALL_END(tasks, TPOOL_CANCELLED);
    tpool_lane_free(lane);
    open_and_free(&held, pool);
}

enum {
    TIMED = 100
};

static int compare_times(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Each true time lies between two that the test could measure, so each percentile does too. */
static void expect_percentiles(int64_t *least, int64_t *most, const tpool_duration reported[3])
{
    static const int percents[] = {50, 90, 99};
    qsort(least, TIMED, sizeof *least, compare_times);
    qsort(most, TIMED, sizeof *most, compare_times);
    for (int i = 0; i < 3; i++) {
        ASSERT_GE(reported[i], least[percents[i] - 1] * 93 / 100);
        ASSERT_LE(reported[i], most[percents[i]] * 107 / 100);
    }
}

static void take_its_time(probe *self)
{
    int64_t *time = self->context;
    nap(*time);
    *time = now() - self->started_at;
}

Test(statistics, percentiles_match_the_times_that_tasks_measure)
{
    tpool *pool = NEW_POOL(.max_threads = 1, .queue_capacity = TIMED, .measure_times = true);
    static probe tasks[TIMED];
    int64_t least_run[TIMED], most_run[TIMED], least_wait[TIMED], most_wait[TIMED];
    for (int i = 0; i < TIMED; i++) {
        least_run[i] = i < 80 ? TPOOL_US(50) : i < 96 ? TPOOL_US(600) : TPOOL_MS(3);
        tasks[i] = (probe){.in_run = take_its_time, .context = &least_run[i]};
    }
    tpool_pause(pool);
    submit_all(pool, tasks, TIMED);
    int64_t all_queued = now();
    tpool_unpause(pool);
    ASSERT_ALL_END(tasks, TPOOL_OK);

    for (int i = 0; i < TIMED; i++) {
        int64_t worker_free = i ? tasks[i - 1].started_at + least_run[i - 1] : all_queued;
        most_run[i] = tasks[i].ended_at - worker_free;
        least_wait[i] = worker_free - all_queued;
        most_wait[i] = tasks[i].started_at - tasks[i].submitted_at;
    }
    tpool_stats stats = stats_of(pool);
    expect_percentiles(least_run, most_run,
                       (tpool_duration[]){stats.run_p50, stats.run_p90, stats.run_p99});
    expect_percentiles(least_wait, most_wait,
                       (tpool_duration[]){stats.wait_p50, stats.wait_p90, stats.wait_p99});
    tpool_free(pool);
}

Test(statistics, tasks_on_their_way_to_a_worker_are_no_peak)
{
    gate held = {0};
    tpool *pool = WARM_POOL(.max_threads = 4);
    for (int i = 0; i < 4; i++) {
        ASSERT_OK(tpool_execute(pool, gate_task, &held));
        ASSERT_EQ(stats_of(pool).peak_queued, 0);
    }
    open_and_free(&held, pool);
}
