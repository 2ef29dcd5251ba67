/* The promises that hold under every schedule, checked as each thing happens and at the end. */
#include "ledger.h"

unsigned tasks_in(const struct world *world)
{
    uint64_t made = get(&world->task_count);
    return made < world->task_limit ? (unsigned)made : world->task_limit;
}

static int number_of(const struct task *task)
{
    return (int)(task - task->pool->world->tasks);
}

static tpool_duration lifetime_of(const struct task *task)
{
    tpool_duration limit = task->request.expire_after;
    limit = limit ? limit : task->pool->config.expire_after;
    return limit ? limit : TPOOL_FOREVER;
}

void record_submitting(struct task *task)
{
    host_note(
        "submit task %d to pool %d: lane %p, group %p, done %d, priority %d, timer %d, period %lld",
        number_of(task), (int)(task->pool - task->pool->world->pools), (void *)task->lane,
        (void *)task->group, task->request.done != NULL, task->request.priority, task->is_timer,
        (long long)task->timer.period);
    if (is_series(task))
        up(&task->pool->series);
    task->submitted_at = tpool__now();
    task->submit_ticket = up(&task->pool->world->tickets);
    host_write(&task->input, number_of(task));
}

static bool may_refuse(const struct actor *actor, const struct task *task, tpool_status status)
{
    const struct pool *pool = task->pool;
    bool from_own_task = actor->role == IN_TASK && actor->inside == pool;
    switch (status) {
    case TPOOL_FULL:
        return pool->config.queue_capacity != TPOOL_UNBOUNDED || task->lane || task->is_timer ||
               uses(pool->world, USE_RESIZING);
    case TPOOL_CLOSED:
        if (from_own_task && !task->is_timer)
            return get(&pool->stops);
        return get(&pool->shutdowns) || (actor->role == IN_DONE && task->group);
    case TPOOL_TIMEOUT:
        return uses(pool->world, USE_BLOCKING) && actor->role != IN_DONE;
    case TPOOL_DEADLOCK:
        return uses(pool->world, USE_BLOCKING) && actor->role == IN_TASK;
    case TPOOL_NO_THREAD: /* a start hook cannot wait for its own thread */
        return uses(pool->world, USE_FAULTS) || get(&pool->in_start_hook);
    case TPOOL_NO_MEMORY:
        return uses(pool->world, USE_FAULTS);
    default:
        return false;
    }
}

void record_refused(struct task *task)
{
    up(&task->pool->refusals);
    up(&task->refused);
}

void record_submitted(const struct actor *actor, struct task *task, tpool_status status)
{
    host_note("submit of task %d: %s", number_of(task), tpool_strerror(status));
    if (status == TPOOL_OK) {
        if (task->group)
            up(&task->group->members);
        set(&task->accept_ticket, up(&actor->world->tickets));
        return;
    }
    if (!may_refuse(actor, task, status))
        host_fail("task %d was refused without cause: %s", number_of(task), tpool_strerror(status));
    record_refused(task);
}

/* A task that was accepted before another was submitted must not start after it. */
static void check_order(const struct task *task, count *latest_started)
{
    uint64_t accepted = get(&task->accept_ticket);
    if (task->is_timer)
        return;
    if (accepted && accepted < get(latest_started))
        host_fail("task %d was overtaken", number_of(task));
    if (task->submit_ticket > get(latest_started))
        set(latest_started, task->submit_ticket);
}

static void touch_lane(const struct task *task)
{
    if (task->lane && task->lane->max_active == 1)
        host_write(&task->lane->token, number_of(task));
}

void record_run_start(struct task *task)
{
    struct pool *pool = task->pool;
    CHECK_EQUAL(host_read(&task->input), number_of(task));
    host_note("task %d runs", number_of(task));
    uint64_t earlier_runs = up(&task->runs) - 1;
    CHECK(up(&task->running) == 1 && (earlier_runs == 0 || is_series(task)));
    CHECK(!get(&task->ends) && !get(&task->refused) && !get(&pool->terminated));
    CHECK(tpool_current() == pool->handle);
    set(&task->missed, get(&task->missed) + tpool_missed_ticks());
    tpool_duration ticks = (tpool_duration)(earlier_runs + get(&task->missed));
    if (task->is_timer && !get(&task->hurried))
        CHECK(tpool__now() - task->submitted_at >= task->timer.delay + ticks * task->timer.period);
    if (task->lane) {
        CHECK(up(&task->lane->running) <= task->lane->max_active);
        if (task->lane->max_active == 1)
            check_order(task, &task->lane->latest_started);
    } else if (pool->config.max_threads == 1 &&
               !uses(pool->world, USE_RESIZING | USE_POLICIES | USE_NESTING)) {
        check_order(task, &pool->latest_started[task->request.priority + 1]);
    }
    touch_lane(task);
}

static void mark_ended(struct task *task, tpool_status outcome)
{
    host_note("task %d ends: %s", number_of(task), tpool_strerror(outcome));
    host_write(&task->outcome, (int)outcome);
    if (task->group)
        up(&task->group->ended[outcome]);
    if (up(&task->ends) != 1)
        host_fail("task %d has two outcomes", number_of(task));
}

void record_run_end(struct task *task)
{
    host_write(&task->output, (int)get(&task->runs));
    up(&task->pool->runs);
    if (task->result)
        up(&task->pool->failed_runs);
    if (task->lane)
        down(&task->lane->running);
    down(&task->running);
    if (!task->request.done)
        mark_ended(task, task->result ? TPOOL_FAILED : TPOOL_OK);
}

static bool stop_was_asked(const struct task *task)
{
    const struct group *group = task->group;
    return get(&task->cancels) || get(&task->pool->stops) ||
           (group && (get(&group->cancels) || group->config.stop != TPOOL_GROUP_RUN_ALL)) ||
           (task->is_timer && get(&task->pool->shutdowns));
}

void check_stop_was_asked(const struct task *task)
{
    if (!stop_was_asked(task))
        host_fail("task %d was told to stop, but nobody asked", number_of(task));
}

static bool may_drop(const struct task *task, tpool_status outcome)
{
    const struct pool *pool = task->pool;
    if (outcome == TPOOL_CANCELLED)
        return stop_was_asked(task);
    if (is_series(task))
        return false;
    if (outcome == TPOOL_DISCARDED)
        return uses(pool->world, USE_POLICIES) || pool->config.displace;
    if (outcome == TPOOL_EXPIRED)
        return tpool__now() - task->submitted_at >= lifetime_of(task);
    return outcome == TPOOL_SHED && pool->config.shed && !task->lane;
}

void record_end(struct task *task, tpool_status outcome, int result)
{
    struct pool *pool = task->pool;
    CHECK_EQUAL(host_read(&task->input), number_of(task));
    CHECK(!get(&task->running) && !get(&task->refused) && !get(&pool->terminated));
    CHECK_EQUAL(host_read(&task->output), get(&task->runs));
    if (outcome == TPOOL_OK || outcome == TPOOL_FAILED) {
        CHECK(get(&task->runs) > 0 && result == task->result);
        CHECK_EQUAL(outcome, result ? TPOOL_FAILED : TPOOL_OK);
        CHECK(!is_series(task) || (result && !task->timer.survive_failure));
        touch_lane(task);
    } else {
        if (!may_drop(task, outcome))
            host_fail("task %d ended without cause: %s", number_of(task), tpool_strerror(outcome));
        CHECK(result == 0 && (get(&task->runs) == 0 || is_series(task)));
        bool timer_cancelled = task->is_timer && outcome == TPOOL_CANCELLED;
        up(timer_cancelled ? &pool->cancelled_timers : &pool->dropped[outcome]);
    }
    host_write(&task->stop_token, 0);
    mark_ended(task, outcome);
}

void check_ended(const struct task *task, tpool_status outcome)
{
    if (!get(&task->ends))
        host_fail("task %d is reported as over, but it has no outcome", number_of(task));
    CHECK_EQUAL(host_read(&task->outcome), outcome);
    CHECK_EQUAL(host_read(&task->output), get(&task->runs));
}

tpool_stats checked_stats(struct pool *pool)
{
    tpool_stats stats;
    tpool_get_stats(pool->handle, &stats);
    CHECK_EQUAL(stats.accepted, stats.completed + stats.dropped + stats.queued + stats.active);
    CHECK_EQUAL(stats.dropped, stats.cancelled + stats.discarded + stats.expired + stats.shed);
    CHECK(stats.failed <= stats.completed && stats.queued <= stats.accepted);
    CHECK(stats.active <= stats.accepted);
    CHECK(stats.threads <= stats.peak_threads);
    CHECK(stats.peak_threads <= (uses(pool->world, USE_RESIZING) ? pool->world->program.most_threads
                                                                 : pool->config.max_threads));
    return stats;
}

static void check_waiting_task(const struct task *task, const tpool_stats *stats,
                               const tpool_config *config)
{
    const struct pool *pool = task->pool;
    /* A callback may hold up a worker, a lane, or a thread that starts workers or cancels tasks. */
    uint64_t in_callbacks = get(&pool->world->in_callbacks);
    if (get(&pool->pausers) || (in_callbacks && get(&pool->stops)) ||
        (task->lane && get(&task->lane->running) + in_callbacks >= task->lane->max_active))
        return;
    unsigned owed =
        config->core_threads && !config->grow_first ? config->core_threads : config->max_threads;
    if (stats->active + in_callbacks < stats->threads ||
        (stats->threads < owed && !in_callbacks && !uses(pool->world, USE_FAULTS)))
        host_fail("task %d is stranded, with %zu active on %u threads (core %u, max %u)",
                  number_of(task), stats->active, stats->threads, config->core_threads,
                  config->max_threads);
}

static void check_pool_at_rest(struct pool *pool)
{
    const struct world *world = pool->world;
    tpool_stats stats = checked_stats(pool);
    tpool_config config;
    tpool_get_config(pool->handle, &config);
    for (const struct task *task = world->tasks; task < world->tasks + tasks_in(world); task++)
        if (task->pool == pool && get(&task->accept_ticket) && !task->is_timer &&
            !get(&task->runs) && !get(&task->dones))
            check_waiting_task(task, &stats, &config);
    /* Behind more than two tasks for each worker, a submitter naps before it looks for room. */
    if (stats.blocked && !uses(world, USE_LANES | USE_FAULTS | USE_RESIZING) &&
        config.queue_capacity <= config.max_threads &&
        stats.queued + stats.active < config.max_threads + config.queue_capacity)
        host_fail("a submitter is blocked on a pool that has room");
}

void check_at_rest(void *world)
{
    struct pool *pools = ((struct world *)world)->pools;
    for (unsigned i = 0; i < pools->world->pool_count; i++)
        check_pool_at_rest(&pools[i]);
}

void reconcile_pool(struct pool *pool)
{
    tpool_stats stats = checked_stats(pool);
    CHECK(!stats.queued && !stats.active && !stats.timers && !stats.threads);
    CHECK_EQUAL(get(&pool->live_workers), 0);
    CHECK_EQUAL(stats.completed, get(&pool->runs));
    CHECK_EQUAL(stats.failed, get(&pool->failed_runs));
    if (pool->config.before_task) {
        CHECK_EQUAL(get(&pool->before_hooks), stats.completed);
        CHECK_EQUAL(get(&pool->after_hooks), stats.completed);
    }
    /* A cancelled timer counts as a task only if it was due, and a series does not say how its
     * missed firings were dropped. */
    CHECK(stats.cancelled - get(&pool->dropped[TPOOL_CANCELLED]) <= get(&pool->cancelled_timers));
    const uint64_t counted[STATUSES] = {[TPOOL_DISCARDED] = stats.discarded,
                                        [TPOOL_EXPIRED] = stats.expired,
                                        [TPOOL_SHED] = stats.shed};
    for (int why = TPOOL_DISCARDED; why <= TPOOL_SHED; why++)
        if (!get(&pool->series) || counted[why] < get(&pool->dropped[why]))
            CHECK_EQUAL(counted[why], get(&pool->dropped[why]));
}

void reconcile_tasks(struct world *world)
{
    for (const struct task *task = world->tasks; task < world->tasks + tasks_in(world); task++) {
        bool accepted = get(&task->accept_ticket);
        if (get(&task->ends) != accepted || (!accepted && get(&task->runs)))
            host_fail("task %d was %s, but has %d outcomes", number_of(task),
                      accepted ? "accepted" : "refused", (int)get(&task->ends));
    }
}
