/* The order of admission, and what happens to a task that finds no room. */
#include "submit.h"

#include "deadline.h"
#include "keeper.h"
#include "run.h"
#include "stall.h"
#include "threads.h"
#include "timing.h"

/* Waking a blocked submitter for every freed place would cost more than a short task. Behind a long
 * queue it first sleeps this long, unless a worker that comes to the lock anyway finds room. */
#define BLOCKED_NAP TPOOL_MS(1)

/* Accepts a task only to end it unrun. */
static tpool_status drop_newcomer(tpool *pool, struct request *request, tpool_status why)
{
    tpool_status status = tpool__adopt(pool, request, 0);
    if (status == TPOOL_OK) {
        pool->accepted++;
        tpool__end_dropped(pool, request->work, request->group_stopped ? TPOOL_CANCELLED : why);
    }
    return status;
}

/* A member of a stopped group needs no room. TPOOL_FULL if the group has since started afresh. */
static tpool_status cancel_newcomer(tpool *pool, struct request *request)
{
    if (request->from_done)
        return TPOOL_CLOSED;
    request->terms = JOIN_ONLY_IF_STOPPED;
    tpool_status status = drop_newcomer(pool, request, TPOOL_CANCELLED);
    request->terms = JOIN_ALWAYS;
    return status;
}

tpool_status tpool__after_accept(tpool *pool, const struct request *request, tpool_status status)
{
    if (status == TPOOL_OK && request->group_stopped) {
        pool->notifying--;
        pool->accepted++;
        tpool__end_dropped(pool, request->work, TPOOL_CANCELLED);
    } else if (status == TPOOL_OK) {
        tpool__grow(pool, request->from_done ? DONT_WAIT_FOR_HOOK : WAIT_FOR_HOOK);
    }
    return status;
}

/* The oldest waiting task of the lowest level below the given one. */
static bool find_victim(tpool *pool, const tpool_lane *lane, unsigned below, struct work *victim)
{
    if (lane) {
        if (lane->queued > 0)
            *victim = tpool__backlog_lane_front(lane);
        return lane->queued > 0;
    }
    for (unsigned level = 0; level < below; level++) {
        if (backlog_at_level(&pool->backlog, level) > 0) {
            *victim = tpool__backlog_front(&pool->backlog, level);
            return true;
        }
    }
    return false;
}

/* The newcomer goes in first, so that nothing is lost if it cannot. */
static tpool_status replace(tpool *pool, struct request *request, struct work victim)
{
    tpool_status status = tpool__accept(pool, request);
    if (status != TPOOL_OK || request->group_stopped)
        return tpool__after_accept(pool, request, status);
    tpool__withdraw(pool, victim);
    tpool__end_dropped(pool, victim, TPOOL_DISCARDED);
    return TPOOL_OK;
}

static tpool_status run_on_caller(tpool *pool, struct request *request)
{
    if (request->task->lane || pool->paused)
        return TPOOL_FULL;
    tpool_status status = tpool__adopt(pool, request, 0);
    if (status != TPOOL_OK)
        return status;
    pool->accepted++;
    if (request->group_stopped)
        tpool__end_dropped(pool, request->work, TPOOL_CANCELLED);
    else
        tpool__run_on_caller(pool, request->work);
    return TPOOL_OK;
}

static bool is_in_line(const struct request *request)
{
    return link_is_listed(&request->node.link);
}

/* Whoever frees a place accepts the task on the submitter's behalf, so no newcomer can take it. */
static tpool_status wait_in_line(tpool *pool, struct request *request, tpool_duration timeout)
{
    if (timeout <= 0)
        return TPOOL_TIMEOUT;
    tpool_lane *lane = request->task->lane;
    request->lane_slots = lane ? FRAMES_WITH(frame_current(), lane, lane) : 0;
    if (request->lane_slots > 0 && lane->stalled_slots + request->lane_slots >= lane->max_active)
        return TPOOL_DEADLOCK;

    tpool__time deadline = deadline_after(timeout);
    struct stall stall;
    tpool__stall_init(&stall, pool);
    tpool__stall_watch(pool, &stall);
    request->stall = &stall;
    request->impatient = false;
    request->node.due = NODE_IS_REQUEST;
    tpool__join_line(pool, lane, &request->node);

    if (!lane && backlog_outside_lanes(&pool->backlog) > 2 * (size_t)pool->threads)
        tpool__stall_sleep(pool, &stall, time_min(deadline, deadline_after(BLOCKED_NAP)));
    if (!lane && is_in_line(request)) {
        request->impatient = true;
        pool->impatient++;
    }
    while (is_in_line(request) && !stall.deadlocked && !deadline_passed(deadline))
        tpool__stall_sleep(pool, &stall, deadline);
    if (is_in_line(request))
        tpool__serve_line(pool, lane);
    if (is_in_line(request)) {
        tpool__leave_line(pool, lane, &request->node);
        request->status = stall.deadlocked ? TPOOL_DEADLOCK : TPOOL_TIMEOUT;
    }
    tpool__stall_end(&stall);
    request->stall = NULL;
    return tpool__after_accept(pool, request, request->status);
}

static tpool_status apply_policy(tpool *pool, struct request *request, struct policy policy)
{
    struct work victim;
    switch (policy.reject) {
    case TPOOL_REJECT_CALLER_RUNS:
        return run_on_caller(pool, request);
    case TPOOL_REJECT_DISCARD_OLDEST:
        if (find_victim(pool, request->task->lane, task_level(request->task) + 1, &victim))
            return replace(pool, request, victim);
        return drop_newcomer(pool, request, TPOOL_DISCARDED);
    case TPOOL_REJECT_DISCARD:
        return drop_newcomer(pool, request, TPOOL_DISCARDED);
    case TPOOL_REJECT_BLOCK:
        return wait_in_line(pool, request, policy.timeout);
    default:
        return TPOOL_FULL;
    }
}

static struct policy ask_on_full(tpool *pool, const tpool_task *task)
{
    struct tpool__frame frame;
    pool->in_on_full++;
    tpool__pool_unlock(pool);
    frame_push(&frame, pool, FRAME_CALLBACK);
    tpool_reject reject = pool->config.on_full(pool, task, pool->config.context);
    frame_pop(&frame);
    tpool__pool_lock(pool);
    pool->in_on_full--;
    return (struct policy){reject, pool->config.block_timeout};
}

static bool a_thread_would_make_room(const tpool *pool, const tpool_lane *lane)
{
    if (lane)
        return lane->unfinished < lane->limit;
    return pool->threads < pool->config.max_threads && pool_placed(pool) < pool->room;
}

/* Starts a worker, or waits for news of one that is starting. */
static tpool_status await_worker(tpool *pool, tpool__time *give_up)
{
    if (frame_is_starting(frame_current(), pool))
        return TPOOL_NO_THREAD; /* it would wait for itself */
    tpool_status status = TPOOL_OK;
    pool->knocking++;
    if (pool->starting == 0 || tpool__wants_worker(pool)) {
        status = tpool__start_worker(pool, WAIT_FOR_HOOK);
    } else {
        pool->impatient++;
        pool->listening++;
        status = tpool__await_start(pool, give_up) ? TPOOL_OK : TPOOL_NO_THREAD;
        pool->listening--;
        pool->impatient--;
    }
    pool->knocking--;
    return status;
}

static bool shed_one(tpool *pool)
{
    struct work victim;
    if (!pool->config.shed || pool->paused || !tpool__choose_to_shed(pool, &victim))
        return false;
    tpool__withdraw(pool, victim);
    tpool__end_dropped(pool, victim, TPOOL_SHED);
    return true;
}

static bool may_displace(const tpool *pool, const tpool_task *task)
{
    return pool->config.displace && !task->lane && task->priority != TPOOL_PRIORITY_LOW;
}

/* Whenever the lock has been let go, everything is decided afresh. */
tpool_status tpool__admit(tpool *pool, struct request *request, const struct policy *own_policy)
{
    const tpool_task *task = request->task;
    tpool_status start_status = TPOOL_OK;
    tpool__time give_up = 0;
    struct policy chosen;
    for (;;) {
        if (!pool_is_open_to(pool, request->from_own_task))
            return TPOOL_CLOSED;
        tpool_status status = TPOOL_FULL;
        if (task->group && group_is_stopped(task->group))
            status = cancel_newcomer(pool, request);
        if (status != TPOOL_FULL)
            return status;
        status = task_expiry(pool, task) ? tpool__ensure_keeper(pool) : TPOOL_OK;
        if (status != TPOOL_OK)
            return status;
        tpool__serve_line(pool, task->lane);
        if (pool_has_room(pool, task->lane)) {
            status = tpool__accept(pool, request);
            /* One failure to start is enough for one submit. */
            bool settled = start_status != TPOOL_OK && !request->group_stopped;
            return settled ? status : tpool__after_accept(pool, request, status);
        }
        if (a_thread_would_make_room(pool, task->lane)) {
            if (start_status != TPOOL_OK)
                return start_status;
            start_status = await_worker(pool, &give_up);
            continue;
        }
        if (request->from_done)
            return TPOOL_FULL;

        chosen = own_policy ? *own_policy
                            : (struct policy){pool->config.reject, pool->config.block_timeout};
        bool may_evict = pool->config.shed || may_displace(pool, task) ||
                         chosen.reject == TPOOL_REJECT_DISCARD_OLDEST;
        if (may_evict && !pool_is_frozen(pool)) {
            tpool__pool_freeze(pool);
            continue;
        }
        if (!task->lane && shed_one(pool))
            continue;
        struct work victim;
        if (may_displace(pool, task) && find_victim(pool, NULL, task_level(task), &victim))
            return replace(pool, request, victim);
        if (own_policy || !pool->config.on_full)
            return apply_policy(pool, request, chosen);
        chosen = ask_on_full(pool, task);
        own_policy = &chosen;
    }
}
