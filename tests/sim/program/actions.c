/* The steps that a generated program is made of. Each ends under every schedule, if the library
 * keeps its promises. */
#include "ledger.h"

enum {
    RECENT_TASKS = 8
};

struct pool *pool_for(const struct actor *actor)
{
    struct world *world = actor->world;
    return actor->inside ? actor->inside : &world->pools[below(actor->random, world->pool_count)];
}

/* No pool can see a deadlock that runs through another. */
bool may_outwait(const struct actor *actor, const struct task *task)
{
    return !actor->inside || actor->inside == task->pool;
}

/* Nor one that runs through a task on its caller's thread. */
bool may_tangle(const struct actor *actor)
{
    const struct world *world = actor->world;
    return !actor->inside ||
           (uses(world, USE_TANGLES) && !uses(world, USE_POLICIES | USE_TWO_POOLS));
}

tpool_duration time_limit(const struct actor *actor, bool may_last)
{
    if (may_last && !actor->hurried && !rng_one_in(actor->random, 4))
        return TPOOL_FOREVER;
    return actor->role == IN_DONE || rng_one_in(actor->random, 3) ? 0 : short_time(actor->random);
}

/* Whether a wait that began at start gave up, and rightly so. */
bool gave_up(const struct actor *actor, tpool_status status, tpool__time start,
             tpool_duration timeout)
{
    host_note("wait with limit %lld: %s", (long long)timeout, tpool_strerror(status));
    if (status == TPOOL_TIMEOUT)
        CHECK(tpool__now() - start >= timeout);
    /* Otherwise a task's children can always run. */
    if (status == TPOOL_DEADLOCK)
        CHECK(actor->inside && uses(actor->world, USE_LANES | USE_BLOCKING | USE_TANGLES));
    return status == TPOOL_TIMEOUT || status == TPOOL_DEADLOCK;
}

static void wait_for(const struct actor *actor, struct task *task, tpool_future *future,
                     bool may_last)
{
    tpool_duration timeout = time_limit(actor, may_last);
    tpool__time start = tpool__now();
    int result = -1;
    host_note("wait for task %d, limit %lld", (int)(task - actor->world->tasks),
              (long long)timeout);
    tpool_status status = tpool_future_wait(future, timeout, &result);
    if (gave_up(actor, status, start, timeout))
        return;
    check_ended(task, status);
    CHECK_EQUAL(result, status == TPOOL_FAILED ? task->result : 0);
}

void await_task(const struct actor *actor, struct task *task, tpool_future *future)
{
    wait_for(actor, task, future, may_outwait(actor, task));
}

void cancel_task(struct task *task, tpool_future *future)
{
    host_note("cancel task %d", (int)(task - task->pool->world->tasks));
    up(&task->cancels);
    if (tpool_future_cancel(future))
        check_ended(task, TPOOL_CANCELLED);
}

static void share(struct task *task, tpool_future *future)
{
    task->future = future;
    tpool__store(&task->shared, true, memory_order_release);
}

static void submit_and_forget(const struct actor *actor)
{
    for (unsigned burst = 1 + below(actor->random, 3); burst > 0; burst--) {
        struct task *task = new_task(actor);
        if (task)
            submit(actor, task, NULL);
    }
}

static void submit_and_follow(const struct actor *actor)
{
    struct task *task = new_task(actor);
    tpool_future *future;
    if (!task || !submit(actor, task, &future))
        return;
    if (rng_one_in(actor->random, 3)) {
        share(task, future);
        return;
    }
    if (uses(actor->world, USE_CANCELLING) && rng_one_in(actor->random, 2))
        cancel_task(task, future);
    if (!rng_one_in(actor->random, 4))
        await_task(actor, task, future);
    tpool_future_free(future);
}

static void use_shared_future(const struct actor *actor)
{
    unsigned made = tasks_in(actor->world), back = 1 + below(actor->random, RECENT_TASKS);
    struct task *task = &actor->world->tasks[made > back ? made - back : 0];
    if (!tpool__load(&task->shared, memory_order_acquire))
        return;
    if (uses(actor->world, USE_CANCELLING) && rng_one_in(actor->random, 2))
        cancel_task(task, task->future);
    else if (may_tangle(actor))
        wait_for(actor, task, task->future, task->timer.delay != DISTANT);
}

static void stop_stuck_task(const struct actor *actor)
{
    struct actor hurried = *actor;
    hurried.hurried = true;
    struct task *task = new_task(actor);
    tpool_future *future;
    if (!task)
        return;
    task->behaviour = AWAITS_STOP;
    if (!submit(&hurried, task, &future))
        return;
    linger(actor->random);
    cancel_task(task, future);
    await_task(actor, task, future);
    tpool_future_free(future);
}

void pick_timer(struct task *task, rng *random)
{
    tpool_timer *timer = &task->timer;
    task->is_timer = true;
    timer->delay = rng_one_in(random, 4) ? PICK(random, 0, 1) * DISTANT : short_time(random);
    if (rng_one_in(random, 2))
        return;
    timer->period = TPOOL_US(PICK(random, 10, 40, 150));
    timer->fixed_delay = rng_one_in(random, 3);
    timer->catch_up = !timer->fixed_delay && rng_one_in(random, 3);
    timer->survive_failure = rng_one_in(random, 2);
    task->request.done = task_done;
}

static void use_timer(const struct actor *actor)
{
    rng *random = actor->random;
    struct task *task = new_task(actor);
    tpool_future *future;
    if (!task)
        return;
    pick_timer(task, random);
    bool endless = is_series(task) || task->timer.delay == DISTANT;
    if (!endless && rng_one_in(random, 3)) {
        submit(actor, task, NULL);
        return;
    }
    if (!submit(actor, task, &future))
        return;
    if (!is_series(task) && !task->group && rng_one_in(random, 3)) {
        share(task, future); /* a distant one is left to the shutdown */
        return;
    }
    if (actor->role != IN_DONE)
        linger(random);
    if (rng_one_in(random, 3)) {
        up(&task->hurried);
        if (tpool_future_run_now(future))
            endless = is_series(task);
    }
    if (endless || rng_one_in(random, 3))
        cancel_task(task, future);
    await_task(actor, task, future);
    tpool_future_free(future);
}

static void use_own_lane(const struct actor *actor)
{
    struct task *first = new_task(actor), *second = new_task(actor);
    if (!first || !open_lane(first->pool, &first->own_lane, actor->random))
        return;
    join_lane(first, &first->own_lane);
    submit(actor, first, NULL);
    if (second && second->pool == first->pool) {
        join_lane(second, &first->own_lane);
        second->is_timer = uses(actor->world, USE_TIMERS) && rng_one_in(actor->random, 2);
        second->timer.delay = short_time(actor->random);
        submit(actor, second, NULL);
    }
    tpool_lane_free(first->own_lane.handle);
}

static void wait_idle(const struct actor *actor)
{
    struct pool *pool = pool_for(actor);
    struct task *task = actor->inside ? NULL : new_task(actor);
    bool accepted = task && submit(actor, task, NULL);
    tpool_duration timeout = time_limit(actor, true);
    tpool__time start = tpool__now();
    tpool_status status = tpool_wait_idle(pool->handle, timeout);
    if (actor->inside) {
        CHECK_EQUAL(status, TPOOL_DEADLOCK);
    } else if (!gave_up(actor, status, start, timeout)) {
        CHECK_OK(status);
        if (accepted && task->pool == pool)
            check_ended(task, (tpool_status)host_read(&task->outcome));
    }
}

static void pause_briefly(const struct actor *actor)
{
    struct actor hurried = *actor;
    hurried.hurried = true;
    struct pool *pool = pool_for(actor);
    up(&pool->pausers);
    host_note("pause");
    tpool_pause(pool->handle);
    submit_and_follow(&hurried);
    host_note("unpause");
    tpool_unpause(pool->handle);
    down(&pool->pausers);
}

static void resize(const struct actor *actor)
{
    struct pool *pool = pool_for(actor);
    tpool_config config = {0};
    if (rng_one_in(actor->random, 2))
        tpool_get_config(pool->handle, &config);
    pick_limits(actor->world, actor->random, &config);
    tpool_status status = tpool_reconfigure(pool->handle, &config);
    CHECK(status == TPOOL_OK || (status == TPOOL_CLOSED && get(&pool->shutdowns)));
}

static void prestart(const struct actor *actor)
{
    struct pool *pool = pool_for(actor);
    host_note("prestart");
    tpool_status status = tpool_prestart(pool->handle);
    if (status == TPOOL_NO_THREAD || status == TPOOL_NO_MEMORY)
        CHECK(uses(actor->world, USE_FAULTS));
    else
        CHECK(status == TPOOL_OK || (status == TPOOL_CLOSED && get(&pool->shutdowns)));
}

static void shut_down(const struct actor *actor)
{
    struct pool *pool = pool_for(actor);
    /* Not before a good part of the program has run. */
    const struct program *program = &actor->world->program;
    if (tasks_in(actor->world) < program->actors * program->actions / 2)
        return;
    unsigned manner = below(actor->random, 3);
    host_note("shut down in manner %u", manner);
    up(&pool->shutdowns);
    if (manner > 0)
        up(&pool->stops);
    if (manner == 0) {
        tpool_shutdown(pool->handle);
    } else if (manner == 1) {
        tpool_shutdown_now(pool->handle);
    } else {
        tpool_duration grace = short_time(actor->random);
        tpool_status status = tpool_shutdown_within(pool->handle, grace, time_limit(actor, true));
        CHECK((status == TPOOL_DEADLOCK) == (actor->inside != NULL));
        if (status == TPOOL_OK || status == TPOOL_CANCELLED)
            CHECK(get(&pool->terminated));
    }
    CHECK(tpool_is_closing(pool->handle));
    tpool__or(&pool->closed, true, memory_order_release);
}

static void look_and_linger(const struct actor *actor)
{
    if (rng_one_in(actor->random, 3))
        checked_stats(pool_for(actor));
    if (actor->role != IN_DONE)
        linger(actor->random);
}

static const struct action {
    void (*run)(const struct actor *actor);
    unsigned feature, weight;
} actions[] = {
    {submit_and_forget, 0, 6},
    {submit_and_follow, 0, 6},
    {submit_batch, 0, 1},
    {use_shared_future, 0, 2},
    {flood, 0, 1},
    {wait_idle, 0, 1},
    {look_and_linger, 0, 3},
    {prestart, USE_RETIRING | USE_HOOKS, 1},
    {stop_stuck_task, USE_CANCELLING, 3},
    {use_timer, USE_TIMERS, 8},
    {use_shared_group, USE_GROUPS, 4},
    {fork_and_join, USE_GROUPS, 4},
    {use_own_lane, USE_LANES, 2},
    {pause_briefly, USE_PAUSING, 3},
    {resize, USE_RESIZING, 5},
    {shut_down, USE_SHUTDOWN, 3},
};

void act(const struct actor *actor)
{
    enum {
        HEAVIEST = 8
    };
    for (;;) {
        const struct action *action = &actions[below(actor->random, COUNT_OF(actions))];
        if ((!action->feature || uses(actor->world, action->feature)) &&
            below(actor->random, HEAVIEST) < action->weight) {
            action->run(actor);
            return;
        }
    }
}
