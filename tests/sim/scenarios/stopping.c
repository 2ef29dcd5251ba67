/* Requests to stop, and freeing a pool while other calls are on their way out of it. */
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

static void stop_callback_runs_once(rng *random)
{
    static void *(*const askers[])(void *) = {cancel_by_future, cancel_by_group,
                                              cancel_by_shutdown};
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
        threads[i] = host_spawn(askers[below(random, COUNT_OF(askers))], &listener);
    tpool_status outcome = tpool_future_wait(listener.future, TPOOL_FOREVER, NULL);
    for (unsigned i = 0; i < count; i++)
        tpool__thread_reap(threads[i]);
    CHECK_EQUAL(outcome, listener.started.open ? TPOOL_OK : TPOOL_CANCELLED);
    CHECK_EQUAL(listener.calls, listener.started.open);
    tpool_future_free(listener.future);
    tpool_group_free(listener.group);
    tpool_free(listener.pool);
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

static void *free_once_started(void *arg)
{
    struct listener *self = arg;
    sim_gate_pass(&self->started);
    tpool_free(self->pool);
    return NULL;
}

/* That its task has run is all the owner can know of a submit by another thread. */
static void free_overtakes_the_submit(rng *random)
{
    struct listener shared = {.pool = pool_in_any_state(random, (tpool_config){.max_threads = 2})};
    tpool__thread owner = host_spawn(free_once_started, &shared);
    tpool_task task = {.run = open_gate, .arg = &shared.started};
    task.expire_after = rng_one_in(random, 4) ? TPOOL_SEC(100) : 0;
    if (rng_one_in(random, 4))
        CHECK_OK(tpool_schedule(shared.pool, &task, &(tpool_timer){0}, NULL));
    else
        CHECK_OK(tpool_submit(shared.pool, &task, NULL));
    tpool__thread_reap(owner);
}

static void *await_idle(void *pool)
{
    CHECK_OK(tpool_wait_idle(pool, TPOOL_FOREVER));
    return NULL;
}

static void *await_termination(void *pool)
{
    CHECK_OK(tpool_wait_terminated(pool, TPOOL_FOREVER));
    return NULL;
}

static int run_probe_then_free(void *probe)
{
    run_probe(probe);
    tpool_free(tpool_current());
    return 0;
}

static void free_waits_for_waiters(rng *random)
{
    tpool *pool = pool_in_any_state(random, (tpool_config){.max_threads = 2});
    bool from_inside = rng_one_in(random, 2);
    struct probe probe = {0};
    CHECK_OK(tpool_execute(pool, from_inside ? run_probe_then_free : run_probe, &probe));
    tpool__thread idle = host_spawn(await_idle, pool), end = host_spawn(await_termination, pool);
    sim_settle();
    sim_gate_open(&probe.finish);
    if (!from_inside)
        tpool_free(pool);
    tpool__thread_reap(idle);
    tpool__thread_reap(end);
}

const struct scenario stopping_scenarios[] = {
    {"stop-callback-runs-once", stop_callback_runs_once, 3},
    {"shutdown-now-reaches-every-task", shutdown_now_reaches_every_task, 3},
    {"free-overtakes-the-submit", free_overtakes_the_submit, 2},
    {"free-waits-for-waiters", free_waits_for_waiters, 2},
    {0},
};
