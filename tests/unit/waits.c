/* Time limits: signals do not upset them, and nor do extreme values. */
#include <signal.h>

#include "support/background.h"

SUITE(waits);

enum {
    FUTURE,
    GROUP,
    RESULT,
    IDLE,
    ROOM,
    TERMINATED,
    SLEEP,
    KINDS_OF_WAIT
};

typedef struct {
    tpool *pool;
    probe stuck;
    tpool_duration limit;
    int kind;
} waiting;

static tpool_status wait_in_one_way(const waiting *wait)
{
    tpool_result result;
    switch (wait->kind) {
    case FUTURE:
        return tpool_future_wait(wait->stuck.future, wait->limit, NULL);
    case GROUP:
        return tpool_group_wait(wait->stuck.task.group, wait->limit);
    case RESULT:
        return tpool_group_next(wait->stuck.task.group, wait->limit, &result);
    case IDLE:
        return tpool_wait_idle(wait->pool, wait->limit);
    case ROOM:
        return tpool_submit_with(wait->pool, &(tpool_task){.run = empty_task}, TPOOL_REJECT_BLOCK,
                                 wait->limit, NULL);
    case TERMINATED:
        return tpool_wait_terminated(wait->pool, wait->limit);
    default:
        return tpool_sleep(wait->limit) == TPOOL_OK ? TPOOL_TIMEOUT : TPOOL_CANCELLED;
    }
}

static tpool_status time_the_wait(void *arg)
{
    const waiting *wait = arg;
    int64_t start = now();
    tpool_status status = wait_in_one_way(wait);
    if (status == TPOOL_TIMEOUT)
        ASSERT_GE(now() - start, wait->limit);
    return status;
}

static void get_stuck(waiting *wait, gate *held)
{
    wait->pool = NEW_POOL(.max_threads = 1);
    wait->stuck = (probe){.task.group = NEW_GROUP(.keep_results = true), .hold = held};
    ASSERT_OK(submit(wait->pool, &wait->stuck));
}

static void clean_up(waiting *wait)
{
    open_and_free(wait->stuck.hold, wait->pool);
    ASSERT_ENDS(&wait->stuck, TPOOL_OK);
    tpool_group_free(wait->stuck.task.group);
}

static void ignore(int number)
{
    (void)number;
}

Test(waits, p26_signals_neither_cut_a_wait_short_nor_prolong_it_for_ever)
{
    ASSERT_EQ(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL), 0);
    gate held = {0};
    waiting wait = {.limit = A_MOMENT};
    get_stuck(&wait, &held);
    for (wait.kind = 0; wait.kind < KINDS_OF_WAIT; wait.kind++) {
        background waiter;
        start_call(&waiter, time_the_wait, &wait);
        EVENTUALLY((pthread_kill(waiter.thread, SIGUSR1), has_returned(&waiter)));
        ASSERT_STATUS(finish_call(&waiter), TPOOL_TIMEOUT);
    }
    clean_up(&wait);
}

Test(waits, p26_a_limit_of_zero_or_less_does_not_wait)
{
    static const tpool_duration limits[] = {0, -1, INT64_MIN};
    gate held = {0};
    waiting wait;
    get_stuck(&wait, &held);
    for (wait.kind = 0; wait.kind < KINDS_OF_WAIT; wait.kind++) {
        for (size_t i = 0; i < COUNT_OF(limits); i++) {
            wait.limit = limits[i];
            ASSERT_STATUS(wait_in_one_way(&wait), TPOOL_TIMEOUT);
        }
    }
    clean_up(&wait);
}

#define ALMOST_FOREVER (TPOOL_FOREVER - 1)

Test(waits, p26_a_huge_limit_does_not_wrap_around)
{
    for (int kind = 0; kind < SLEEP; kind++) {
        gate held = {0};
        waiting wait = {.limit = ALMOST_FOREVER, .kind = kind};
        get_stuck(&wait, &held);
        background waiter;
        start_blocked_call(&waiter, time_the_wait, &wait);
        gate_open(&held);
        if (kind == TERMINATED)
            tpool_shutdown(wait.pool);
        ASSERT_OK(finish_call(&waiter));
        clean_up(&wait);
    }
}

static void sleep_almost_forever(probe *self)
{
    (void)self;
    ASSERT_STATUS(tpool_sleep(ALMOST_FOREVER), TPOOL_CANCELLED);
}

Test(waits, p26_huge_settings_and_timers_do_not_wrap_around)
{
    tpool *pool = WARM_POOL(.max_threads = 2, .keep_alive = ALMOST_FOREVER, .shed = true,
                            .expire_after = ALMOST_FOREVER, .shed_target = ALMOST_FOREVER);
    ASSERT_EQ(stats_of(pool).threads, 2);
    probe sleeper = {.in_run = sleep_almost_forever};
    probe timers[] = {{.timer.delay = ALMOST_FOREVER},
                      {.timer.period = ALMOST_FOREVER},
                      {.timer = {.period = ALMOST_FOREVER, .fixed_delay = true}},
                      {.timer = {.period = ALMOST_FOREVER, .catch_up = true}}};
    ASSERT_OK(submit(pool, &sleeper));
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        ASSERT_OK(schedule(pool, &timers[i]));
    EVENTUALLY(stats_of(pool).completed >= 5 && counter_get(&sleeper.runs));
    nap(A_MOMENT);
    ASSERT_EQ(stats_of(pool).completed, 5);

    ASSERT_STATUS(tpool_shutdown_within(pool, 0, ALMOST_FOREVER), TPOOL_CANCELLED);
    ASSERT_ENDS(&sleeper, TPOOL_OK);
    ASSERT_ALL_END(timers, TPOOL_CANCELLED);
    tpool_free(pool);
}
