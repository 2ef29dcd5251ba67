/* Timers that repeat. */
#include <signal.h>
#include <sys/wait.h>

#include "support/probe.h"
#include "support/process.h"

SUITE(periodic);

enum {
    MOST_RUNS = 12
};

/* A series that ends by failing on its last run. */
typedef struct {
    long length;
    tpool_duration first_run_takes, every_run_takes;
    counter running;
    int64_t scheduled_at, started_at[MOST_RUNS], ended_at[MOST_RUNS];
    uint64_t missed[MOST_RUNS];
} series;

static void record_run(probe *self)
{
    series *log = self->context;
    long run = counter_get(&self->runs) - 1;
    ASSERT_LE(run, log->length - 1);
    ASSERT_EQ(counter_add(&log->running, 1), 1);
    log->started_at[run] = self->started_at;
    log->missed[run] = tpool_missed_ticks();
    nap(log->every_run_takes + (run == 0 ? log->first_run_takes : 0));
    log->ended_at[run] = now();
    counter_add(&log->running, -1);
    self->returns = run == log->length - 1 ? 42 : 0;
}

static void play(series *log, tpool_timer timer)
{
    tpool *pool = NEW_POOL(.max_threads = 3, .queue_capacity = 4);
    probe task = {.task.group = NEW_GROUP(0), .timer = timer, .in_run = record_run, .context = log};
    ASSERT_OK(schedule(pool, &task));
    log->scheduled_at = task.submitted_at;
    ASSERT_STATUS(tpool_group_wait(task.task.group, PATIENCE), TPOOL_FAILED);
    ASSERT_ENDS(&task, TPOOL_FAILED);
    ASSERT_EQ(task.result, 42);
    ASSERT_EQ(group_stats_of(task.task.group).succeeded, 0);
    ASSERT_EQ(stats_of(pool).completed, log->length);
    ASSERT_EQ(stats_of(pool).timers, 0);
    tpool_group_free(task.task.group);
    tpool_free(pool);

    /* Every tick was either run or reported as missed, and none ran before its time. */
    int64_t tick = 0;
    for (long run = 0; run < log->length; run++, tick++) {
        tick += (int64_t)log->missed[run];
        ASSERT_GE(log->started_at[run] - log->scheduled_at, timer.delay + tick * timer.period);
    }
}

Test(periodic, a_fixed_rate_keeps_to_its_ticks_until_a_run_fails)
{
    play(&(series){.length = 10}, (tpool_timer){.delay = TPOOL_MS(3), .period = TPOOL_MS(1)});
}

Test(periodic, a_series_never_overlaps_itself)
{
    series slow = {.length = 6, .every_run_takes = TPOOL_MS(1)};
    play(&slow, (tpool_timer){.period = TPOOL_US(50)});
    play(&slow, (tpool_timer){.period = TPOOL_US(50), .catch_up = true});
}

Test(periodic, a_fixed_delay_counts_from_the_end_of_each_run)
{
    series log = {.length = 5, .every_run_takes = TPOOL_MS(3)};
    play(&log, (tpool_timer){.period = TPOOL_MS(2), .fixed_delay = true});
    for (long run = 1; run < log.length; run++) {
        ASSERT_GE(log.started_at[run] - log.ended_at[run - 1], TPOOL_MS(2));
        ASSERT_EQ(log.missed[run], 0);
    }
}

Test(periodic, after_an_overrun_it_runs_once_and_learns_what_it_missed)
{
    series log = {.length = 4, .first_run_takes = TPOOL_MS(20)};
    play(&log, (tpool_timer){.period = TPOOL_MS(2)});
    ASSERT_GE(log.missed[1], 9);
}

Test(periodic, catch_up_makes_up_every_tick_without_pausing)
{
    series log = {.length = MOST_RUNS, .first_run_takes = MOST_RUNS * A_MOMENT};
    play(&log, (tpool_timer){.period = A_MOMENT, .catch_up = true});
    int bursts = 0;
    for (long run = 1; run < log.length; run++) {
        ASSERT_EQ(log.missed[run], 0);
        bursts += run > 1 && log.started_at[run] - log.ended_at[run - 1] < A_MOMENT;
    }
    ASSERT_GE(bursts, 1);
}

static void record_missed(probe *self)
{
    counter_add(self->context, (long)tpool_missed_ticks());
}

static void tick_across_a_suspension(void *unused)
{
    (void)unused;
    tpool *pool = NEW_POOL(.max_threads = 1, .factory.stack_size = CHILD_STACK_SIZE);
    counter missed = {0};
    probe task = {.timer.period = TPOOL_MS(2), .in_run = record_missed, .context = &missed};
    ASSERT_OK(schedule(pool, &task));
    ASSERT_THAT(counter_reaches(&task.runs, 1));
    long before = counter_get(&missed);
    raise(SIGSTOP);
    ASSERT_THAT(counter_reaches(&task.runs, counter_get(&task.runs) + 4));
    ASSERT_GE(counter_get(&missed) - before, 15);
    tpool_free(pool);
    ASSERT_ENDS(&task, TPOOL_CANCELLED);
}

Test(periodic, a_suspended_process_skips_its_ticks)
{
    pid_t child = start_child(tick_across_a_suspension, NULL);
    int status;
    ASSERT_EQ(waitpid(child, &status, WUNTRACED), child);
    ASSERT_THAT(WIFSTOPPED(status));
    nap(TPOOL_MS(40));
    ASSERT_EQ(kill(child, SIGCONT), 0);
    finish_child(child);
}

Test(periodic, survive_failure_goes_on_with_one_done_at_the_end)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    probe task = {.timer = {.period = TPOOL_US(100), .survive_failure = true}, .returns = 1};
    ASSERT_OK(schedule(pool, &task));
    EVENTUALLY(stats_of(pool).failed >= 5);
    ASSERT_EQ(counter_get(&task.dones), 0);
    tpool_future_cancel(task.future);
    ASSERT_ENDS(&task, TPOOL_CANCELLED);
    tpool_free(pool);
}

Test(periodic, cancel_or_shutdown_during_a_run_ends_the_series_after_it)
{
    for (int shuts_down = 0; shuts_down < 2; shuts_down++) {
        tpool *pool = NEW_POOL(.max_threads = 2);
        gate held = {0};
        probe task = {.timer.period = 1, .hold = &held};
        task.in_run = shuts_down ? expect_no_stop : sleep_until_stopped;
        ASSERT_OK(schedule(pool, &task));
        gate_await(&held, 1);
        if (shuts_down)
            tpool_shutdown(pool);
        else
            ASSERT_THAT(!tpool_future_cancel(task.future));
        ASSERT_PENDING(&task);
        gate_open(&held);
        ASSERT_ENDS(&task, TPOOL_CANCELLED);
        ASSERT_EQ(counter_get(&task.runs), 1);
        tpool_free(pool);
    }
}

Test(periodic, run_now_fires_one_tick_and_the_series_goes_on_from_there)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    counter missed = {0};
    probe slow = {.timer = {.delay = AN_HOUR, .period = AN_HOUR}, .in_run = record_missed};
    slow.context = &missed;
    ASSERT_OK(schedule(pool, &slow));
    for (int runs = 1; runs <= 3; runs++) {
        EVENTUALLY(tpool_future_run_now(slow.future));
        ASSERT_THAT(counter_reaches(&slow.runs, runs));
    }
    EVENTUALLY(stats_of(pool).timers == 1);
    ASSERT_THAT(tpool_future_cancel(slow.future));
    ASSERT_ENDS(&slow, TPOOL_CANCELLED);
    ASSERT_EQ(counter_get(&slow.runs), 3);
    ASSERT_EQ(counter_get(&missed), 0);

    probe quick = {.timer = {.delay = AN_HOUR, .period = TPOOL_MS(1)}};
    ASSERT_OK(schedule(pool, &quick));
    ASSERT_THAT(tpool_future_run_now(quick.future));
    ASSERT_THAT(counter_reaches(&quick.runs, 3));
    tpool_free(pool);
    ASSERT_ENDS(&quick, TPOOL_CANCELLED);
}

Test(periodic, a_discarded_firing_is_a_missed_tick_and_the_series_goes_on)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 1,
                            .reject = TPOOL_REJECT_DISCARD_OLDEST);
    counter missed = {0};
    probe task = {.timer.period = AN_HOUR, .in_run = record_missed, .context = &missed};
    ASSERT_OK(schedule(pool, &task));
    EVENTUALLY(stats_of(pool).queued == 1);
    ASSERT_OK(tpool_execute(pool, empty_task, NULL));
    ASSERT_EQ(stats_of(pool).discarded, 1);
    ASSERT_PENDING(&task);

    gate_open(&held);
    EVENTUALLY(tpool_future_run_now(task.future));
    ASSERT_THAT(counter_reaches(&task.runs, 1));
    probe plain = {.in_run = record_missed, .context = &missed};
    ASSERT_OK(submit(pool, &plain));
    ASSERT_ENDS(&plain, TPOOL_OK);
    tpool_free(pool);
    ASSERT_ENDS(&task, TPOOL_CANCELLED);
    ASSERT_EQ(counter_get(&missed), 1);
}

Test(periodic, expired_firings_are_missed_ticks_too)
{
    gate held = {0};
    tpool *pool = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 1);
    counter missed = {0};
    probe task = {.task.expire_after = TPOOL_MS(2),
                  .timer = {.period = TPOOL_US(100), .fixed_delay = true},
                  .in_run = record_missed,
                  .context = &missed};
    ASSERT_OK(schedule(pool, &task));
    EVENTUALLY(stats_of(pool).expired >= 3);
    gate_open(&held);
    ASSERT_THAT(counter_reaches(&missed, 3));
    tpool_free(pool);
    ASSERT_ENDS(&task, TPOOL_CANCELLED);
}
