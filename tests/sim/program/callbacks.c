/* The tasks and hooks of a generated program. */
#include "ledger.h"

struct worker {
    uint64_t thread;
    unsigned depth; /* of tasks, since one that waits may run another */
};

/* Any callback may call back into its pool. */
static void act_in_hook(struct pool *pool)
{
    rng random = {pool->hook_seed + up(&pool->hook_calls)};
    host_check_no_lock_held();
    CHECK(tpool_current() == pool->handle);
    tpool__relax(1);
    if (!uses(pool->world, USE_NESTING) || !uses(pool->world, USE_HOOKS) || !rng_one_in(&random, 4))
        return;
    up(&pool->world->in_callbacks);
    host_note("a hook acts");
    act(&(struct actor){pool->world, &random, pool, UINT8_MAX, IN_HOOK, true});
    down(&pool->world->in_callbacks);
}

static void on_stop(void *arg)
{
    struct task *task = arg;
    check_stop_was_asked(task);
    CHECK_EQUAL(up(&task->stop_calls), 1);
    act_in_hook(task->pool);
    host_write(&task->stop_token, 1);
}

static void sleep_in_task(struct task *task, tpool_duration duration)
{
    bool with_callback = rng_one_in(&task->random, 2);
    if (with_callback) {
        set(&task->stop_calls, 0);
        host_write(&task->stop_token, 0);
        CHECK_OK(tpool_on_stop(on_stop, task));
    }
    tpool__time start = tpool__now();
    if (tpool_sleep(duration) == TPOOL_OK)
        CHECK(tpool__now() - start >= duration);
    else
        CHECK(tpool_stop_requested());
    if (with_callback && rng_one_in(&task->random, 2)) {
        CHECK_OK(tpool_on_stop(NULL, NULL));
        host_write(&task->stop_token, 0);
    }
}

static void behave(struct task *task, enum behaviour behaviour, bool in_done)
{
    struct actor actor = {task->pool->world,           &task->random, task->pool, task->depth + 1,
                          in_done ? IN_DONE : IN_TASK, in_done};
    switch (behaviour) {
    case RETURNS:
        break;
    case SLEEPS:
        sleep_in_task(task, short_time(&task->random));
        break;
    case AWAITS_STOP:
        sleep_in_task(task, TPOOL_FOREVER);
        break;
    case ACTS:
        act(&actor);
        break;
    case ADDS_MEMBER:
        add_member(&actor, task);
        break;
    case FREES_POOL:
        free_pool(task->pool);
        break;
    }
}

int run_task(void *arg)
{
    struct task *task = arg;
    host_check_no_lock_held();
    record_run_start(task);
    struct pool *pool = task->pool;
    struct worker *worker = tpool_worker_data();
    if (worker) {
        CHECK(worker->thread == tpool__thread_id());
        if (worker->depth++ == 0)
            CHECK(up(&pool->busy_workers) <= pool->world->program.most_threads);
    }
    behave(task, task->behaviour, false);
    if (tpool_stop_requested())
        check_stop_was_asked(task);
    CHECK(tpool_current() == pool->handle && tpool_worker_data() == worker);
    if (worker && --worker->depth == 0)
        down(&pool->busy_workers);
    record_run_end(task);
    return task->result;
}

void task_done(void *arg, tpool_status outcome, int result)
{
    struct task *task = arg;
    host_check_no_lock_held();
    CHECK(tpool_current() == task->pool->handle);
    CHECK_EQUAL(up(&task->dones), 1);
    up(&task->pool->world->in_callbacks);
    behave(task, task->done_behaviour, true);
    down(&task->pool->world->in_callbacks);
    /* Last, and after a chance to switch, so that a wait that ends too soon is seen. */
    tpool__relax(1);
    record_end(task, outcome, result);
}

static void on_drop(tpool_fn run, void *arg, tpool_status why, void *context)
{
    struct task *task = arg;
    CHECK(run == run_task && context == task->pool && !task->request.done);
    task_done(task, why, 0);
}

static tpool_reject on_full(tpool *handle, const tpool_task *request, void *context)
{
    struct task *task = request->arg;
    CHECK(context == task->pool && handle == task->pool->handle);
    act_in_hook(task->pool);
    linger(&task->random);
    return pick_policy(task->pool->world, &task->random);
}

static void before_task(tpool_fn run, void *arg, void *pool)
{
    host_check_no_lock_held();
    CHECK(run == run_task && !get(&((struct task *)arg)->running));
    up(&((struct pool *)pool)->before_hooks);
}

static void after_task(tpool_fn run, void *arg, int result, void *pool)
{
    host_check_no_lock_held();
    CHECK(run == run_task && result == ((struct task *)arg)->result);
    up(&((struct pool *)pool)->after_hooks);
}

static int on_thread_start(void **worker_data, void *context)
{
    struct pool *pool = context;
    up(&pool->in_start_hook);
    act_in_hook(pool);
    down(&pool->in_start_hook);
    if (uses(pool->world, USE_FAULTS) && up(&pool->starts) % 3 == 1)
        return 1;
    up(&pool->live_workers);
    struct worker *worker = host_alloc(sizeof *worker);
    worker->thread = tpool__thread_id();
    *worker_data = worker;
    return 0;
}

static void on_thread_exit(void *worker_data, void *pool)
{
    CHECK(((struct worker *)worker_data)->thread == tpool__thread_id());
    act_in_hook(pool);
    tpool__dealloc(worker_data);
    down(&((struct pool *)pool)->live_workers);
}

static void on_terminated(void *context)
{
    struct pool *pool = context;
    act_in_hook(pool);
    host_note("terminated");
    CHECK(get(&pool->shutdowns) > 0);
    reconcile_pool(pool);
    CHECK_EQUAL(up(&pool->terminated), 1);
    tpool__signal_post(&pool->ended);
}

void install_callbacks(struct pool *pool, rng *random)
{
    tpool_config *config = &pool->config;
    config->context = config->factory.context = pool;
    pool->hook_seed = rng_next(random);
    config->on_drop = on_drop;
    config->on_terminated = on_terminated;
    if (uses(pool->world, USE_POLICIES) && rng_one_in(random, 4))
        config->on_full = on_full;
    if (!uses(pool->world, USE_HOOKS))
        return;
    if (!rng_one_in(random, 4)) {
        config->factory.on_thread_start = on_thread_start;
        config->factory.on_thread_exit = on_thread_exit;
    }
    if (rng_one_in(random, 2)) {
        config->before_task = before_task;
        config->after_task = after_task;
    }
    config->measure_times = rng_one_in(random, 3);
}
