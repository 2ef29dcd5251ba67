/* A group's life, and its members joining, ending and being cancelled. */
#include "group.h"

#include "abi.h"
#include "run.h"

tpool_status tpool_group_new_with_sized(const tpool_group_config *config, size_t config_size,
                                        tpool_group **result)
{
    if (!result)
        return TPOOL_INVALID;
    *result = NULL;
    tpool_group_config own = {0};
    if ((config && !abi_copy(&own, sizeof own, config, config_size)) ||
        (unsigned)own.stop > TPOOL_GROUP_STOP_ON_SUCCESS)
        return TPOOL_INVALID;
    tpool_group *group = tpool__watch_forks() ? tpool__alloc(sizeof *group) : NULL;
    if (!group)
        return TPOOL_NO_MEMORY;
    memset(group, 0, sizeof *group);
    tpool__mutex_init(&group->lock);
    group->job_flags = (own.keep_results ? JOB_KEEPS_RESULT : 0U) |
                       (own.stop != TPOOL_GROUP_RUN_ALL ? JOB_MAY_STOP_GROUP : 0U);
    group->stop = own.stop;
    group->fork_count = tpool__fork_count();
    group->holders = 1;
    list_init(&group->waiters);
    list_init(&group->slabs);
    group->help_from = &group->slabs;
    *result = group;
    return TPOOL_OK;
}

tpool_status tpool_group_new(tpool_group **group)
{
    return tpool_group_new_with_sized(NULL, 0, group);
}

void tpool__group_unlock_release(tpool_group *group)
{
    bool last = --group->holders == 0;
    tpool__mutex_unlock(&group->lock);
    if (last) {
        tpool__mutex_destroy(&group->lock);
        tpool__dealloc(group);
    }
}

void tpool_group_free(tpool_group *group)
{
    if (!group || group_is_inherited(group))
        return;
    struct slab_cursor cursors[GROUP_OPEN_SLABS];
    tpool__mutex_lock(&group->lock);
    group->freed = true;
    memcpy(cursors, group->cursors, sizeof cursors);
    struct job *result = group->first_result;
    group->first_result = NULL;
    if (group->has_pollable)
        tpool__pollable_close(&group->pollable);
    group->has_pollable = false;
    tpool__group_unlock_release(group);

    for (size_t i = 0; i < GROUP_OPEN_SLABS; i++)
        tpool__slab_cursor_close(&cursors[i]);
    while (result) {
        struct job *next = result->next_result;
        tpool__job_free(result);
        result = next;
    }
}

void tpool__group_add_slab(tpool_group *group, struct slab *slab)
{
    list_append(&group->slabs, &slab->in_group);
    if (group->help_from == &group->slabs)
        group->help_from = &slab->in_group;
    group->holders++;
}

static void help_from_next(tpool_group *group, const struct slab *slab)
{
    if (group->help_from == &slab->in_group)
        group->help_from = slab->in_group.next;
}

void tpool__group_remove_slab(tpool_group *group, struct slab *slab)
{
    tpool__mutex_lock(&group->lock);
    help_from_next(group, slab);
    list_remove(&slab->in_group);
    tpool__group_unlock_release(group);
}

/* NULL if the job must be allocated alone: nobody would close the slab of a freed group. */
static struct slab_cursor *cursor_for(tpool_group *group, const tpool *pool)
{
    struct slab_cursor *vacant = NULL;
    for (size_t i = 0; i < GROUP_OPEN_SLABS && !group->freed; i++) {
        struct slab_cursor *cursor = &group->cursors[i];
        if (cursor->slab && cursor->slab->pool == pool)
            return cursor;
        if (!cursor->slab && !vacant)
            vacant = cursor;
    }
    return vacant;
}

tpool_status tpool__group_join(tpool_group *group, tpool *pool, unsigned flags,
                               enum join_terms terms, struct job **job, bool *stopped)
{
    tpool_status status = TPOOL_OK;
    tpool__mutex_lock(&group->lock);
    if (terms == (group_is_stopped(group) ? JOIN_UNLESS_STOPPED : JOIN_ONLY_IF_STOPPED)) {
        status = terms == JOIN_UNLESS_STOPPED ? TPOOL_CLOSED : TPOOL_FULL;
    } else if ((*job = tpool__job_new(cursor_for(group, pool), pool, group,
                                      flags | group->job_flags)) == NULL) {
        status = TPOOL_NO_MEMORY;
    } else {
        uint64_t joined = tpool__load(&group->joined, memory_order_relaxed);
        if (!group->in_round)
            group->round = (struct round){.joined_before = joined};
        group->in_round = true;
        *stopped = group_is_stopped(group);
        group->may_spin = pool->may_spin;
        tpool__store(&group->joined, joined + 1, memory_order_relaxed);
    }
    tpool__mutex_unlock(&group->lock);
    return status;
}

/* A slab with no holders is on its way out of the list. */
static bool try_pin(struct slab *slab)
{
    uint64_t holders = tpool__load(&slab->holders, memory_order_relaxed);
    while (holders > 0)
        if (tpool__cas(&slab->holders, &holders, holders + 1))
            return true;
    return false;
}

/* Under the group's lock. */
static struct slab *pin_slab_from(tpool_group *group, struct link *link, const tpool *only)
{
    for (; link != &group->slabs; link = link->next) {
        struct slab *slab = CONTAINER_OF(link, struct slab, in_group);
        if ((!only || slab->pool == only) && try_pin(slab))
            return slab;
    }
    return NULL;
}

/* Under the pool's lock. Futures and results can keep such a slab in the list for long. */
static bool all_have_started(struct slab *slab)
{
    for (size_t i = slab->count; i-- > 0;) {
        struct job *job = &slab_jobs(slab)[i];
        if (!job->run || (job->flags & JOB_SERIES) || job->place == PLACE_WHEEL ||
            job->place == PLACE_LINE || tpool__backlog_holds(&slab->pool->backlog, job))
            return false;
    }
    return true;
}

void tpool__group_visit(tpool_group *group, const tpool *only,
                        bool (*visit)(struct job *job, void *context), void *context)
{
    tpool__mutex_lock(&group->lock);
    struct slab *slab = pin_slab_from(group, only ? group->help_from : group->slabs.next, only);
    tpool__mutex_unlock(&group->lock);
    while (slab) {
        bool go_on = true;
        struct job *jobs = slab_jobs(slab);
        tpool__pool_enter(slab->pool);
        for (size_t i = 0; go_on && i < slab->count && jobs[i].run; i++)
            go_on = visit(&jobs[i], context);
        bool spent = only && all_have_started(slab);
        tpool__pool_leave(slab->pool);

        tpool__mutex_lock(&group->lock);
        if (spent)
            help_from_next(group, slab);
        struct slab *next = go_on ? pin_slab_from(group, slab->in_group.next, only) : NULL;
        tpool__mutex_unlock(&group->lock);
        tpool__slab_release(slab, 1);
        slab = next;
    }
}

/* A member of a later round joins under its pool's lock after stopped is cleared, so a visit that
 * sees the member sees that too. */
static bool cancel_if_waiting(struct job *job, void *group)
{
    if (!group_is_stopped(group))
        return false;
    tpool__cancel_waiting(job->pool, job);
    return true;
}

static bool cancel_or_stop(struct job *job, void *group)
{
    if (!group_is_stopped(group))
        return false;
    /* A series may have gone back to waiting since the first pass. */
    if (!tpool__cancel_waiting(job->pool, job))
        tpool__request_stop(job->pool, job);
    return true;
}

/* Holds the lock before and after. The waiting members go first, or the workers that stop would
 * start them. */
static void stop_round(tpool_group *group)
{
    tpool__store(&group->stopped, 1, memory_order_relaxed);
    tpool__mutex_unlock(&group->lock);
    tpool__group_visit(group, NULL, cancel_if_waiting, group);
    tpool__group_visit(group, NULL, cancel_or_stop, group);
    tpool__mutex_lock(&group->lock);
}

void tpool_group_cancel(tpool_group *group)
{
    if (!group || group_is_inherited(group))
        return;
    tpool__mutex_lock(&group->lock);
    group->holders++; /* a member's done may free the handle */
    if (group->in_round)
        stop_round(group);
    tpool__group_unlock_release(group);
}

static void keep_result(tpool_group *group, struct job *job, tpool_status outcome, int result)
{
    if (!(job->flags & JOB_HAD_FUTURE))
        tpool__or(&job->state, job_ending(outcome, result), memory_order_relaxed);
    job->next_result = NULL;
    if (group->first_result) {
        group->last_result->next_result = job;
    } else {
        group->first_result = job;
        if (group->has_pollable)
            tpool__pollable_set(&group->pollable, true);
    }
    group->last_result = job;
}

/* True if this outcome stops the round. */
static bool note_first(tpool_group *group, tpool_result result)
{
    struct round *round = &group->round;
    if (result.outcome != TPOOL_OK) {
        if (round->first_failure.outcome == TPOOL_OK)
            round->first_failure = result;
        return group->stop == TPOOL_GROUP_STOP_ON_FAILURE;
    }
    if (group->stop != TPOOL_GROUP_STOP_ON_SUCCESS || round->has_success)
        return false;
    round->has_success = true;
    round->first_success = result;
    return true;
}

static bool end_under_lock(tpool_group *group, struct job *job, tpool_status outcome, int result)
{
    tpool__mutex_lock(&group->lock);
    group->holders++; /* a result can be taken, and its slab freed, while the lock is let go */
    bool stops = note_first(group, (tpool_result){job->arg, outcome, result});
    bool kept = (job->flags & JOB_KEEPS_RESULT) && !group->freed;
    if (kept)
        keep_result(group, job, outcome, result);
    /* The member still counts, so the round cannot end in the meantime. */
    if (stops && !group_is_stopped(group))
        stop_round(group);
    if (outcome != TPOOL_OK)
        group->round.unsuccessful[outcome - TPOOL_FAILED]++;
    tpool__add(&group->ended, GROUP_ONE_ENDED, memory_order_acq_rel);
    tpool__group_wake(group);
    tpool__group_unlock_release(group);
    return kept;
}

bool tpool__group_member_ended(struct job *job, tpool_status outcome, int result)
{
    tpool_group *group = job->group;
    if (outcome != TPOOL_OK || (job->flags & (JOB_KEEPS_RESULT | JOB_MAY_STOP_GROUP)))
        return end_under_lock(group, job, outcome, result);
    /* Every member that has ended joined before this addition, so joined is at least the count. If
     * it is more, another member has yet to come here. */
    uint64_t ended = tpool__add(&group->ended, GROUP_ONE_ENDED, memory_order_acq_rel);
    if ((ended & GROUP_WATCHED) &&
        ended / GROUP_ONE_ENDED + 1 == tpool__load(&group->joined, memory_order_relaxed)) {
        tpool__mutex_lock(&group->lock);
        tpool__group_wake(group);
        tpool__mutex_unlock(&group->lock);
    }
    return false;
}

void tpool_group_get_stats_sized(tpool_group *group, tpool_group_stats *stats, size_t stats_size)
{
    tpool_group_stats own = {0};
    if (group && !group_is_inherited(group)) {
        tpool__mutex_lock(&group->lock);
        const struct round *round = &group->round;
        own = (tpool_group_stats){
            .pending = group_pending(group),
            .failed = round->unsuccessful[0],
            .cancelled = round->unsuccessful[TPOOL_CANCELLED - TPOOL_FAILED],
            .discarded = round->unsuccessful[TPOOL_DISCARDED - TPOOL_FAILED],
            .expired = round->unsuccessful[TPOOL_EXPIRED - TPOOL_FAILED],
            .shed = round->unsuccessful[TPOOL_SHED - TPOOL_FAILED],
            .first_failure = round->first_failure,
            .first_success = round->first_success,
        };
        own.succeeded = tpool__load(&group->joined, memory_order_relaxed) - round->joined_before -
                        own.pending - own.failed - own.cancelled - own.discarded - own.expired -
                        own.shed;
        tpool__mutex_unlock(&group->lock);
    }
    if (stats)
        abi_copy(stats, stats_size, &own, sizeof own);
}
