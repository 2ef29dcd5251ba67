/* Freeing a pool from inside, or while other calls are on their way out of it. */
#include "probe.h"

struct owner {
    tpool *pool;
    struct sim_gate started;
};

static void *free_once_started(void *arg)
{
    struct owner *self = arg;
    sim_gate_pass(&self->started);
    tpool_free(self->pool);
    return NULL;
}

/* That its task has run is all the owner can know of a submit by another thread. */
static void free_overtakes_the_submit(rng *random)
{
    struct owner shared = {.pool = pool_in_any_state(random, (tpool_config){.max_threads = 2})};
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

enum hook {
    ON_START,
    ON_EXIT,
    ON_FULL,
    ON_STOP,
    ON_DROP,
    AFTER_TASK,
    ON_TERMINATED,
    HOOKS
};

struct heir {
    enum hook hook; /* the one that frees the pool */
    struct sim_gate ended;
    struct probe probe;
};

static void free_if_chosen(void *context, enum hook hook)
{
    struct heir *heir = context;
    if (heir->hook != hook)
        return;
    heir->hook = HOOKS;
    tpool_free(tpool_current());
}

static int free_on_start(void **worker_data, void *heir)
{
    *worker_data = heir;
    free_if_chosen(heir, ON_START);
    return 0;
}

static void free_on_exit(void *worker_data, void *heir)
{
    CHECK(worker_data == heir);
    free_if_chosen(heir, ON_EXIT);
}

static tpool_reject free_on_full(tpool *pool, const tpool_task *task, void *heir)
{
    CHECK(pool == tpool_current() && task->run == do_nothing);
    free_if_chosen(heir, ON_FULL);
    return TPOOL_REJECT_DISCARD;
}

static void free_on_stop(void *heir)
{
    free_if_chosen(heir, ON_STOP);
}

static void free_on_drop(tpool_fn run, void *arg, tpool_status why, void *heir)
{
    CHECK(run == do_nothing && !arg && why == TPOOL_DISCARDED);
    free_if_chosen(heir, ON_DROP);
}

static void free_after_task(tpool_fn run, void *arg, int result, void *heir)
{
    CHECK(run != do_nothing && arg == heir && result == 0);
    free_if_chosen(heir, AFTER_TASK);
}

static void free_on_terminated(void *heir)
{
    free_if_chosen(heir, ON_TERMINATED);
    sim_gate_open(&((struct heir *)heir)->ended);
}

static int run_heir(void *heir)
{
    CHECK_OK(tpool_on_stop(free_on_stop, heir));
    return run_probe(&((struct heir *)heir)->probe);
}

/* The machine then finds any leak, late access or thread that nobody joined or detached. */
static void any_callback_may_free(rng *random)
{
    enum hook hook = below(random, HOOKS);
    struct heir *heir = host_alloc(sizeof *heir);
    heir->hook = hook;
    tpool_config config = {.max_threads = 1,
                           .keep_alive = TPOOL_US(5),
                           .on_full = free_on_full,
                           .on_drop = free_on_drop,
                           .after_task = free_after_task,
                           .on_terminated = free_on_terminated,
                           .context = heir};
    config.factory = (tpool_thread_factory){
        .on_thread_start = free_on_start, .on_thread_exit = free_on_exit, .context = heir};
    tpool *pool;
    tpool_future *future;
    CHECK_OK(tpool_new(&config, &pool));
    CHECK_EQUAL(tpool_submit(pool, &(tpool_task){.run = run_heir, .arg = heir}, &future),
                hook == ON_START ? TPOOL_CLOSED : TPOOL_OK);
    if (hook == ON_FULL || hook == ON_DROP)
        CHECK_EQUAL(tpool_execute(pool, do_nothing, NULL),
                    hook == ON_FULL ? TPOOL_CLOSED : TPOOL_OK);
    if (hook == ON_STOP) {
        sim_gate_pass(&heir->probe.started);
        CHECK(!tpool_future_cancel(future));
    }
    sim_gate_open(&heir->probe.finish);
    if (hook == ON_TERMINATED)
        tpool_shutdown(pool);
    sim_gate_pass(&heir->ended);
    if (future)
        CHECK_OK(outcome_of(future));
    tpool__dealloc(heir);
}

const struct scenario freeing_scenarios[] = {
    {"free-overtakes-the-submit", free_overtakes_the_submit, 2},
    {"free-waits-for-waiters", free_waits_for_waiters, 2},
    {"any-callback-may-free", any_callback_may_free, 2},
    {0},
};
