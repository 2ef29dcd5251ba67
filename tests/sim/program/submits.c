/* Makes up tasks, and submits them in every way that there is. */
#include "ledger.h"

enum {
    DEEPEST_NESTING = 2,
    LONGEST_BATCH = 4
};

tpool_duration short_time(rng *random)
{
    return rng_one_in(random, 100) ? TPOOL_MS(3) : TPOOL_US(PICK(random, 1, 4, 15, 60, 200));
}

void linger(rng *random)
{
    if (rng_one_in(random, 2))
        tpool__relax(below(random, 100));
    else
        tpool_sleep(short_time(random));
}

tpool_reject pick_policy(const struct world *world, rng *random)
{
    if (uses(world, USE_BLOCKING) && (!uses(world, USE_POLICIES) || rng_one_in(random, 3)))
        return TPOOL_REJECT_BLOCK;
    return uses(world, USE_POLICIES) ? below(random, TPOOL_REJECT_BLOCK) : TPOOL_REJECT_FAIL;
}

void join_group(struct task *task, struct group *group)
{
    task->group = group;
    task->request.group = group ? group->handle : NULL;
}

void join_lane(struct task *task, struct lane *lane)
{
    task->lane = lane;
    task->request.lane = lane ? lane->handle : NULL;
    task->request.priority = TPOOL_PRIORITY_NORMAL;
}

static void pick_options(struct task *task, rng *random)
{
    struct world *world = task->pool->world;
    struct lane *lane = &task->pool->lanes[below(random, LANES)];
    struct group *group = &world->groups[below(random, GROUPS)];
    if (rng_one_in(random, 2))
        task->request.done = task_done;
    if (lane->handle && rng_one_in(random, 2))
        join_lane(task, lane);
    else if (uses(world, USE_PRIORITIES))
        task->request.priority = (int)below(random, 3) - 1;
    if (group->handle && rng_one_in(random, 2))
        join_group(task, group);
    if (uses(world, USE_EXPIRY) && rng_one_in(random, 2))
        task->request.expire_after = rng_one_in(random, 8) ? TPOOL_FOREVER : short_time(random);
}

/* Returns NULL once the ledger is full. */
struct task *new_task(const struct actor *actor)
{
    struct world *world = actor->world;
    rng *random = actor->random;
    uint64_t number = up(&world->task_count) - 1;
    if (number >= world->task_limit)
        return NULL;
    struct task *task = &world->tasks[number];
    task->pool = &world->pools[below(random, world->pool_count)];
    if (actor->inside && (!rng_one_in(random, 4) || actor->inside != world->pools))
        task->pool = actor->inside; /* so the second pool never calls on the first */
    task->random = (rng){rng_next(random)};
    task->depth = actor->depth;
    task->result = rng_one_in(random, 6) ? 7 : 0;
    task->request = (tpool_task){.run = run_task, .arg = task};
    task->behaviour = PICK(random, RETURNS, RETURNS, SLEEPS);
    if (uses(world, USE_NESTING) && task->depth < DEEPEST_NESTING) {
        if (rng_one_in(random, 2 + task->depth))
            task->behaviour = ACTS;
        if (rng_one_in(random, 5))
            task->done_behaviour = ACTS;
    }
    if (!rng_one_in(random, 4))
        pick_options(task, random);
    return task;
}

static void make_bare(struct task *task)
{
    task->request = (tpool_task){.run = run_task, .arg = task};
    task->lane = NULL;
    task->group = NULL;
}

static bool is_bare(const tpool_task *request)
{
    return !request->done && !request->group && !request->lane && !request->priority &&
           !request->expire_after;
}

static tpool_status call_submit(const struct actor *actor, struct task *task, tpool_future **future)
{
    tpool *pool = task->pool->handle;
    const tpool_task *request = &task->request;
    if (task->is_timer)
        return tpool_schedule(pool, request, &task->timer, future);
    /* No pool can see a deadlock that runs through another. */
    if ((actor->hurried && actor->role != IN_DONE) ||
        (actor->inside && actor->inside != task->pool))
        return tpool_submit_with(pool, request, TPOOL_REJECT_FAIL, 0, future);
    if (rng_one_in(actor->random, 4)) {
        tpool_reject policy = pick_policy(actor->world, actor->random);
        tpool_duration timeout =
            rng_one_in(actor->random, 2) ? TPOOL_FOREVER : short_time(actor->random);
        host_note("policy %d, time limit %lld", policy, (long long)timeout);
        return tpool_submit_with(pool, request, policy, timeout, future);
    }
    if (!future && is_bare(request))
        return tpool_execute(pool, run_task, task);
    return tpool_submit(pool, request, future);
}

bool submit(const struct actor *actor, struct task *task, tpool_future **future)
{
    bool closed = tpool__load(&task->pool->closed, memory_order_acquire);
    record_submitting(task);
    tpool_status status = call_submit(actor, task, future);
    record_submitted(actor, task, status);
    if (closed && !actor->inside)
        CHECK_EQUAL(status, TPOOL_CLOSED);
    CHECK(!future || (*future != NULL) == (status == TPOOL_OK));
    return status == TPOOL_OK;
}

void submit_batch(const struct actor *actor)
{
    struct task *tasks[LONGEST_BATCH];
    tpool_task requests[LONGEST_BATCH];
    tpool_future *futures[LONGEST_BATCH] = {0};
    size_t size = 0, taken = 0;
    if (actor->hurried && actor->role != IN_DONE)
        return; /* the pool's policy may block */
    bool plain = rng_one_in(actor->random, 2);
    for (unsigned tries = 2 + below(actor->random, LONGEST_BATCH - 1); tries > 0; tries--) {
        struct task *task = new_task(actor);
        if (!task || task->pool != (actor->inside ? actor->inside : actor->world->pools))
            continue;
        if (plain)
            make_bare(task);
        record_submitting(task);
        requests[size] = task->request;
        tasks[size++] = task;
    }
    if (size == 0)
        return;
    tpool_status status =
        tpool_submit_batch(tasks[0]->pool->handle, requests, size, plain ? NULL : futures, &taken);
    CHECK(taken <= size && (taken == size) == (status == TPOOL_OK));
    for (size_t i = 0; i < size; i++) {
        if (i <= taken)
            record_submitted(actor, tasks[i], i < taken ? TPOOL_OK : status);
        else
            record_refused(tasks[i]);
        CHECK((futures[i] != NULL) == (i < taken && !plain));
        tpool_future_free(futures[i]);
    }
}

/* Keeps workers on the path without the lock, and makes a long queue grow and shrink. */
void flood(const struct actor *actor)
{
    struct task *task;
    if (actor->inside)
        return;
    unsigned size = below(actor->random, actor->world->program.longest_flood);
    while (size-- > 0 && (task = new_task(actor))) {
        make_bare(task);
        task->behaviour = RETURNS;
        task->result = 0;
        submit(actor, task, NULL);
    }
}
