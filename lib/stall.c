#include "stall.h"

#include "admission.h"
#include "deadline.h"
#include "group.h"
#include "keeper.h"
#include "run.h"
#include "threads.h"

tpool *tpool__helper_of(void)
{
    const struct tpool__frame *frame = frame_current();
    return frame && frame->worker ? frame->worker->pool : NULL;
}

void tpool__stall_init(struct stall *stall, const tpool *pool)
{
    *stall = (struct stall){.frame = pool && tpool__helper_of() == pool ? frame_current() : NULL};
    list_init(&stall->in_pool);
    tpool__signal_init(&stall->signal);
}

void tpool__stall_watch(tpool *pool, struct stall *stall)
{
    stall->poked = false;
    stall->held = 0;
    if (stall->frame && !link_is_listed(&stall->in_pool))
        list_append(&pool->stalls, &stall->in_pool);
}

static void count_as_awake(tpool *pool, struct stall *stall)
{
    pool->stalled -= stall->asleep && stall->frame;
    stall->asleep = false;
}

void tpool__stall_sleep(tpool *pool, struct stall *stall, tpool__time deadline)
{
    if (stall->lacks_memory)
        deadline = time_min(deadline, deadline_after(KEEPER_RETRY_DELAY));
    stall->lacks_memory = false;
    if (!stall->poked) {
        stall->asleep = true;
        pool->stalled += stall->frame != NULL;
        tpool__pool_unlock(pool);
        tpool__signal_wait(&stall->signal, deadline);
        tpool__pool_lock(pool);
        count_as_awake(pool, stall);
    }
    stall->poked = false;
}

/* Posts come under the lock, so none is under way. */
void tpool__stall_end(struct stall *stall)
{
    list_remove(&stall->in_pool);
    tpool__signal_destroy(&stall->signal);
}

void tpool__poke(tpool *pool, struct stall *stall)
{
    stall->poked = true;
    if (stall->asleep)
        tpool__signal_post(&stall->signal);
    count_as_awake(pool, stall);
}

static bool waits_for_room(const struct stall *stall)
{
    return !stall->job && !stall->group;
}

void tpool__poke_helpers(tpool *pool, const struct job *job)
{
    LIST_FOR_EACH (link, &pool->stalls) {
        struct stall *stall = CONTAINER_OF(link, struct stall, in_pool);
        if (job ? stall->job == job || (job->group && stall->group == job->group)
                : !waits_for_room(stall))
            tpool__poke(pool, stall);
    }
}

/* Whether a stall can end only if some stalled worker goes on. */
static bool needs_a_stalled_worker(const tpool *pool, const struct stall *stall)
{
    if (waits_for_room(stall))
        return true;
    size_t stuck = stall->held;
    LIST_FOR_EACH (link, &pool->stalls) {
        const struct tpool__frame *frame = CONTAINER_OF(link, struct stall, in_pool)->frame;
        stuck += stall->job ? FRAMES_WITH(frame, job, stall->job)
                            : FRAMES_WITH(frame, group, stall->group);
    }
    return stall->any_member ? tpool__group_has_only(stall->group, stuck) : stuck > 0;
}

/* Refuses the newest submit if there is one, since its caller can still do the work itself. */
static void break_deadlock(tpool *pool)
{
    struct stall *victim = NULL;
    LIST_FOR_EACH (link, &pool->stalls) {
        struct stall *stall = CONTAINER_OF(link, struct stall, in_pool);
        if (!needs_a_stalled_worker(pool, stall))
            return;
        if (!victim || waits_for_room(stall) || !waits_for_room(victim))
            victim = stall;
    }
    if (victim) {
        victim->deadlocked = true;
        tpool__poke(pool, victim);
    }
}

static bool free_workers_suffice(const tpool *pool)
{
    return pool_load(pool) <= pool->threads;
}

/* Whether no worker is running, or could be woken to any purpose. */
static bool is_standstill(const tpool *pool)
{
    unsigned of_no_use = backlog_runnable(&pool->backlog) == 0 ? pool->parked : 0;
    return pool->stalled + of_no_use >= pool->threads && pool->starting == 0;
}

void tpool__review_stalls(tpool *pool)
{
    if (pool->helpers_outdated && (is_standstill(pool) || !free_workers_suffice(pool))) {
        pool->helpers_outdated = false;
        tpool__poke_helpers(pool, NULL);
    }
    if (is_standstill(pool))
        break_deadlock(pool);
}

bool tpool__leave_to_free_workers(tpool *pool)
{
    if (!free_workers_suffice(pool))
        return false;
    pool->helpers_outdated = true;
    return true;
}

static bool is_waiting(const tpool *pool, struct job *job)
{
    return job->place == PLACE_LINE || tpool__backlog_holds(&pool->backlog, job);
}

bool tpool__is_behind_self(const tpool *pool, struct job *job)
{
    if (!job_lane(job) || !is_waiting(pool, job))
        return false;
    return FRAMES_WITH(frame_current(), lane, job_lane(job)) >= job_lane(job)->max_active;
}

/* A lane of one keeps its order; any other only its limit. */
static bool lane_lets_start(const tpool_lane *lane, const struct job *job)
{
    return job->place == PLACE_LIST && lane->active < lane->max_active &&
           (lane->max_active > 1 || tpool__backlog_lane_front(lane).job == job);
}

enum help tpool__help(tpool *pool, struct stall *stall, struct job *job)
{
    if (!is_waiting(pool, job))
        return HELP_ELSEWHERE;
    if (tpool__is_behind_self(pool, job))
        return HELP_BEHIND_SELF;
    tpool__pool_freeze(pool);
    if (!pool_starts_tasks(pool) || !is_waiting(pool, job))
        return HELP_ELSEWHERE;
    if (job_lane(job) && !lane_lets_start(job_lane(job), job))
        return job->place == PLACE_LIST && job_managed(job)->expire_after ? HELP_ELSEWHERE
                                                                          : HELP_HELD;
    /* Whoever wants the first result must not get tied up in one member without need. */
    if (stall->any_member && job->place != PLACE_LINE && tpool__leave_to_free_workers(pool))
        return HELP_ELSEWHERE;
    /* A due timer may be waiting for the very place that this worker holds. */
    if (job->place == PLACE_LINE && !tpool__admit_timer(pool, job)) {
        stall->lacks_memory = true;
        return HELP_ELSEWHERE;
    }

    list_remove(&stall->in_pool);
    if (tpool__take_to_run(pool, work_of_job(job)))
        tpool__run_nested(stall->frame->worker, job);
    else
        tpool__end_dropped(pool, work_of_job(job), TPOOL_EXPIRED);
    return HELP_RAN;
}
