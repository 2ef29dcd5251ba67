/* Cancelling, and requests to stop. */
#include "probe.h"

struct listener {
    tpool *pool;
    tpool_group *group;
    tpool_future *future;
    struct sim_gate started, told;
    unsigned calls;
};

static void tell(void *arg)
{
    struct listener *listener = arg;
    listener->calls++;
    sim_gate_open(&listener->told);
}

static int listen_for_stop(void *arg)
{
    struct listener *listener = arg;
    sim_gate_open(&listener->started);
    CHECK_OK(tpool_on_stop(tell, listener));
    sim_gate_pass(&listener->told);
    CHECK(tpool_stop_requested());
    CHECK_EQUAL(tpool_sleep(TPOOL_FOREVER), TPOOL_CANCELLED);
    return 0;
}

static void *cancel_by_future(void *listener)
{
    tpool_future_cancel(((struct listener *)listener)->future);
    return NULL;
}

static void *cancel_by_group(void *listener)
{
    tpool_group_cancel(((struct listener *)listener)->group);
    return NULL;
}

static void *cancel_by_shutdown(void *listener)
{
    tpool_shutdown_now(((struct listener *)listener)->pool);
    return NULL;
}

typedef void *canceller(void *listener);

static canceller *any_canceller(rng *random)
{
    static canceller *const all[] = {cancel_by_future, cancel_by_group, cancel_by_shutdown};
    return all[below(random, COUNT_OF(all))];
}

static void stop_callback_runs_once(rng *random)
{
    struct listener listener = {.group = new_group()};
    listener.pool = pool_in_any_state(random, (tpool_config){.max_threads = 2});
    listener.future =
        submitted(listener.pool,
                  (tpool_task){.run = listen_for_stop, .arg = &listener, .group = listener.group});
    if (rng_one_in(random, 2))
        sim_gate_pass(&listener.started);
    tpool__thread threads[2];
    unsigned count = 1 + below(random, COUNT_OF(threads));
    for (unsigned i = 0; i < count; i++)
        threads[i] = host_spawn(any_canceller(random), &listener);
    tpool_status outcome = tpool_future_wait(listener.future, TPOOL_FOREVER, NULL);
    for (unsigned i = 0; i < count; i++)
        tpool__thread_reap(threads[i]);
    CHECK_EQUAL(outcome, listener.started.open ? TPOOL_OK : TPOOL_CANCELLED);
    CHECK_EQUAL(listener.calls, listener.started.open);
    tpool_future_free(listener.future);
    tpool_group_free(listener.group);
    tpool_free(listener.pool);
}

/* The request comes as a run ends. If it is missed, the next run is far off. */
static void series_does_not_outlive_a_cancel(rng *random)
{
    struct listener series = {.group = new_group()};
    series.pool = pool_in_any_state(random, (tpool_config){.max_threads = 1});
    tpool_task task = {.run = open_gate, .arg = &series.started, .group = series.group};
    tpool_timer timer = {.period = 2 * SIM_LONGEST_WAIT};
    CHECK_OK(tpool_schedule(series.pool, &task, &timer, &series.future));
    sim_gate_pass(&series.started);
    any_canceller(random)(&series);
    CHECK_EQUAL(outcome_of(series.future), TPOOL_CANCELLED);
    tpool_group_free(series.group);
    tpool_free(series.pool);
}

static int sleep_until_stopped(void *started)
{
    sim_gate_open(started);
    CHECK_EQUAL(tpool_sleep(TPOOL_FOREVER), TPOOL_CANCELLED);
    return 0;
}

static void *submit_sleeper(void *arg)
{
    struct listener *self = arg;
    tpool_task task = {.run = sleep_until_stopped, .arg = &self->started};
    tpool_status status = tpool_submit_with(self->pool, &task, TPOOL_REJECT_CALLER_RUNS, 0, NULL);
    CHECK(status == TPOOL_OK || status == TPOOL_CLOSED);
    return NULL;
}

/* Also tasks that have no future, that are just being taken, or that their callers run. */
static void shutdown_now_reaches_every_task(rng *random)
{
    tpool_config config = {.max_threads = 1 + below(random, 2)};
    config.queue_capacity = below(random, 2);
    struct listener shared = {.pool = pool_in_any_state(random, config)};
    tpool__thread threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = host_spawn(submit_sleeper, &shared);
    if (rng_one_in(random, 2))
        sim_gate_pass(&shared.started);
    tpool_shutdown_now(shared.pool);
    CHECK_OK(tpool_wait_terminated(shared.pool, TPOOL_FOREVER));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        tpool__thread_reap(threads[i]);
    tpool_free(shared.pool);
}

struct outcome_race {
    tpool_future *future;
    int runs;
    tpool_status seen[2];
    unsigned waiters, cancels;
};

static int count_run(void *arg)
{
    struct outcome_race *race = arg;
    host_write(&race->runs, host_read(&race->runs) + 1);
    return 0;
}

static void *watch_race(void *arg)
{
    struct outcome_race *race = arg;
    tpool_status *seen = &race->seen[race->waiters++];
    *seen = tpool_future_wait(race->future, TPOOL_US(2), NULL);
    if (*seen == TPOOL_TIMEOUT)
        *seen = tpool_future_wait(race->future, TPOOL_FOREVER, NULL);
    CHECK_EQUAL(host_read(&race->runs), *seen == TPOOL_OK);
    return NULL;
}

static void *cancel_in_race(void *arg)
{
    struct outcome_race *race = arg;
    bool cancelled = tpool_future_cancel(race->future);
    race->cancels += cancelled;
    return NULL;
}

static void *hurry_in_race(void *race)
{
    tpool_future_run_now(((struct outcome_race *)race)->future);
    return NULL;
}

/* With neither done nor on_drop, which generated programs need, a task ends by other paths. */
static void silent_task_has_one_outcome(rng *random)
{
    static void *(*const parts[])(void *) = {watch_race, cancel_in_race, watch_race, hurry_in_race,
                                             cancel_in_race};
    tpool *pool = pool_in_any_state(random, (tpool_config){.max_threads = 1});
    struct outcome_race race = {0};
    tpool_task task = {.run = count_run, .arg = &race};
    task.lane = rng_one_in(random, 4) ? new_lane(pool, 1, 0) : NULL;
    tpool_timer timer = {.delay = TPOOL_US(PICK(random, 0, 3, 30, 3000))};
    if (rng_one_in(random, 4))
        race.future = submitted(pool, task);
    else
        CHECK_OK(tpool_schedule(pool, &task, &timer, &race.future));
    tpool_lane_free(task.lane);
    tpool__thread threads[COUNT_OF(parts)];
    unsigned count = 2 + below(random, COUNT_OF(parts) - 1);
    for (unsigned i = 0; i < count; i++)
        threads[i] = host_spawn(parts[i], &race);
    if (rng_one_in(random, 2))
        tpool_sleep(TPOOL_US(30));
    tpool_free(pool);
    for (unsigned i = 0; i < count; i++)
        tpool__thread_reap(threads[i]);
    tpool_status outcome = outcome_of(race.future);
    CHECK(race.cancels <= (outcome == TPOOL_CANCELLED));
    for (unsigned i = 0; i < race.waiters; i++)
        CHECK_EQUAL(race.seen[i], outcome);
}

const struct scenario stopping_scenarios[] = {
    {"stop-callback-runs-once", stop_callback_runs_once, 3},
    {"series-does-not-outlive-a-cancel", series_does_not_outlive_a_cancel, 2},
    {"shutdown-now-reaches-every-task", shutdown_now_reaches_every_task, 3},
    {"silent-task-has-one-outcome", silent_task_has_one_outcome, 3},
    {0},
};
