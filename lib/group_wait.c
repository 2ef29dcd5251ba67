/* Waiting for a group's round to end, or for its next result.
 *
 * A waiter sets GROUP_WATCHED in the word that ending members add to, and then counts. So either it
 * sees the last member's addition, or that member sees the bit and comes to the group's lock. */
#include "deadline.h"
#include "group.h"
#include "spin.h"
#include "stall.h"

enum {
    MOST_PAUSES_BETWEEN_POLLS = 64
};

struct group_waiter {
    tpool_group *group;
    tpool_result *result; /* NULL when it waits for the whole round */
    size_t own_members;   /* those running on the waiter's own thread */
    struct link in_group; /* G */
    bool answered;        /* G */
    tpool_status answer;  /* G */
    struct job *taken;    /* G: the result's job, for the waiter to free */
    struct stall stall;
    bool helped; /* in the current pass over the members */
};

static tpool_status end_round(tpool_group *group)
{
    group->in_round = false;
    tpool__store(&group->stopped, 0, memory_order_relaxed);
    return group->round.has_success ? TPOOL_OK : group->round.first_failure.outcome;
}

static struct job *take_result(tpool_group *group, tpool_result *result)
{
    struct job *job = group->first_result;
    group->first_result = job->next_result;
    if (!group->first_result && group->has_pollable)
        tpool__pollable_set(&group->pollable, false);
    uint64_t state = tpool__load(&job->state, memory_order_relaxed);
    *result = (tpool_result){job->arg, state_outcome(state), state_result(state)};
    return job;
}

/* Under the group's lock. Gives the waiter its answer if there is one. */
static bool try_answer(struct group_waiter *waiter)
{
    tpool_group *group = waiter->group;
    if (waiter->answered)
        return true;
    if (waiter->result && group->first_result) {
        waiter->taken = take_result(group, waiter->result);
        waiter->answer = TPOOL_OK;
    } else if (group_pending(group) > waiter->own_members) {
        return false;
    } else if (waiter->own_members > 0) {
        waiter->answer = TPOOL_DEADLOCK;
    } else {
        waiter->answer = waiter->result ? TPOOL_EMPTY : end_round(group);
    }
    waiter->answered = true;
    return true;
}

static void unlist(struct group_waiter *waiter)
{
    if (!link_is_listed(&waiter->in_group))
        return;
    list_remove(&waiter->in_group);
    if (list_is_empty(&waiter->group->waiters))
        tpool__sub(&waiter->group->ended, GROUP_WATCHED, memory_order_relaxed);
}

/* Answering here keeps a member that joins before the waiter wakes from prolonging its wait. */
void tpool__group_wake(tpool_group *group)
{
    LIST_FOR_EACH (link, &group->waiters) {
        struct group_waiter *waiter = CONTAINER_OF(link, struct group_waiter, in_group);
        if (!waiter->answered && try_answer(waiter))
            tpool__signal_post(&waiter->stall.signal);
    }
}

bool tpool__group_has_only(tpool_group *group, size_t members)
{
    tpool__mutex_lock(&group->lock);
    bool only = !group->first_result && members > 0 && group_pending(group) <= members;
    LIST_FOR_EACH (link, &group->waiters) {
        if (CONTAINER_OF(link, struct group_waiter, in_group)->answered)
            only = false; /* it has yet to wake */
    }
    tpool__mutex_unlock(&group->lock);
    return only;
}

/* True if answered. Otherwise, if the waiter is about to sleep, it will be woken. */
static bool check(struct group_waiter *waiter, bool will_sleep)
{
    tpool_group *group = waiter->group;
    tpool__mutex_lock(&group->lock);
    if (will_sleep && !link_is_listed(&waiter->in_group)) {
        if (list_is_empty(&group->waiters))
            tpool__add(&group->ended, GROUP_WATCHED, memory_order_acq_rel);
        list_append(&group->waiters, &waiter->in_group);
    }
    bool answered = try_answer(waiter);
    if (answered || !will_sleep)
        unlist(waiter);
    tpool__mutex_unlock(&group->lock);
    return answered;
}

/* Each poll takes the counter's cache line from the workers, so a long way to go means few. */
static void spin_until_fewer(const tpool_group *group, uint64_t pending)
{
    struct spin spin;
    if (!spin_begin(&spin, &tpool__local()->spin))
        return;
    for (uint64_t now; (now = group_pending(group)) >= pending;) {
        uint64_t to_go = now - pending + 1;
        if (!spin_again(&spin, to_go < MOST_PAUSES_BETWEEN_POLLS ? (unsigned)to_go
                                                                 : MOST_PAUSES_BETWEEN_POLLS))
            break;
    }
    spin_end(&spin, group_pending(group) < pending && !spin_lost_slice(&spin));
}

static bool spin_for_answer(struct group_waiter *waiter)
{
    tpool_group *group = waiter->group;
    tpool__mutex_lock(&group->lock);
    bool may_spin = !try_answer(waiter) && group->may_spin;
    uint64_t pending = waiter->result ? group_pending(group) : 1;
    tpool__mutex_unlock(&group->lock);
    if (may_spin)
        spin_until_fewer(group, pending);
    return check(waiter, false);
}

static void sleep_for_answer(struct group_waiter *waiter, tpool__time deadline)
{
    if (!spin_for_answer(waiter) && !check(waiter, true)) {
        tpool__signal_wait(&waiter->stall.signal, deadline);
        check(waiter, false);
    }
}

static bool help_member(struct job *job, void *context)
{
    struct group_waiter *waiter = context;
    enum help help = tpool__help(job->pool, &waiter->stall, job);
    if (help == HELP_RAN) {
        waiter->helped = true;
        return !waiter->result;
    }
    waiter->stall.held += help == HELP_HELD || help == HELP_BEHIND_SELF;
    if (help == HELP_BEHIND_SELF && !waiter->result)
        waiter->stall.deadlocked = true;
    return !waiter->stall.deadlocked;
}

/* The stall watches from before each pass, so a member queued behind the pass pokes it.
 *
 * A pass may visit every member, which is too dear for each result of a long lane. So the first is
 * left out where it could run nothing. Later ones count the members that a deadlock would hold. */
static void help_for_answer(struct group_waiter *waiter, tpool *pool)
{
    struct stall *stall = &waiter->stall;
    stall->group = waiter->group;
    stall->any_member = waiter->result != NULL;
    bool deadlocked = false, may_skip = stall->any_member;
    do {
        tpool__mutex_lock(&pool->lock);
        tpool__stall_watch(pool, stall);
        bool skip = may_skip && pool->due_timers == 0 && tpool__leave_to_free_workers(pool);
        tpool__mutex_unlock(&pool->lock);
        may_skip = false;
        waiter->helped = false;
        if (!skip)
            tpool__group_visit(waiter->group, pool, help_member, waiter);
        if (waiter->helped || spin_for_answer(waiter) || check(waiter, true))
            continue;
        tpool__pool_lock(pool);
        if (!stall->deadlocked)
            tpool__stall_sleep(pool, stall, TPOOL_FOREVER);
        deadlocked = stall->deadlocked;
        tpool__pool_unlock(pool);
    } while (!check(waiter, false) && !deadlocked);
    tpool__mutex_lock(&pool->lock);
    list_remove(&stall->in_pool);
    tpool__mutex_unlock(&pool->lock);
}

static tpool_status wait_for_answer(tpool_group *group, tpool_duration timeout,
                                    tpool_result *result)
{
    struct group_waiter waiter = {
        .group = group,
        .result = result,
        .own_members = FRAMES_WITH(frame_current(), group, group),
    };
    if (waiter.own_members > 0 && !result)
        return TPOOL_DEADLOCK;
    list_init(&waiter.in_group);
    tpool *pool = timeout == TPOOL_FOREVER ? tpool__helper_of() : NULL;
    tpool__stall_init(&waiter.stall, pool);
    tpool__mutex_lock(&group->lock);
    group->holders++; /* a member may free the handle */
    bool must_wait = !try_answer(&waiter) && timeout > 0;
    tpool__mutex_unlock(&group->lock);

    if (must_wait && pool)
        help_for_answer(&waiter, pool);
    else if (must_wait)
        sleep_for_answer(&waiter, deadline_after(timeout));

    tpool__stall_end(&waiter.stall);
    tpool__mutex_lock(&group->lock);
    tpool__group_unlock_release(group);
    if (waiter.taken)
        tpool__job_free(waiter.taken);
    if (waiter.answered)
        return waiter.answer;
    return waiter.stall.deadlocked ? TPOOL_DEADLOCK : TPOOL_TIMEOUT;
}

static tpool_status check_handle(const tpool_group *group, bool needs_results)
{
    if (!group || (needs_results && !(group->job_flags & JOB_KEEPS_RESULT)))
        return TPOOL_INVALID;
    return group_is_inherited(group) ? TPOOL_CLOSED : TPOOL_OK;
}

tpool_status tpool_group_wait(tpool_group *group, tpool_duration timeout)
{
    tpool_status status = check_handle(group, false);
    return status == TPOOL_OK ? wait_for_answer(group, timeout, NULL) : status;
}

tpool_status tpool_group_next(tpool_group *group, tpool_duration timeout, tpool_result *result)
{
    tpool_status status = result ? check_handle(group, true) : TPOOL_INVALID;
    return status == TPOOL_OK ? wait_for_answer(group, timeout, result) : status;
}

tpool_status tpool_group_fd(tpool_group *group, int *fd)
{
    tpool_status status = fd ? check_handle(group, true) : TPOOL_INVALID;
    if (status != TPOOL_OK)
        return status;
    tpool__mutex_lock(&group->lock);
    if (!group->has_pollable) {
        group->has_pollable = tpool__pollable_open(&group->pollable);
        if (group->has_pollable && group->first_result)
            tpool__pollable_set(&group->pollable, true);
    }
    *fd = group->has_pollable ? group->pollable.read_fd : -1;
    tpool__mutex_unlock(&group->lock);
    return *fd >= 0 ? TPOOL_OK : TPOOL_NO_DESCRIPTOR;
}
