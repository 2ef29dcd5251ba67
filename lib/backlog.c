#include "backlog.h"

enum {
    MOST_TIMES_PASSED_OVER = 32
};

static struct entry entry_of_job(struct job *job)
{
    return (struct entry){job->flags & JOB_MANAGED ? SLOT_MANAGED_JOB : SLOT_JOB, job};
}

static struct work list_front(const struct link *queue)
{
    return work_of_job(&CONTAINER_OF(queue->next, struct managed_job, in_queue)->timed.job);
}

static void note_position(struct entry entry, uint64_t position)
{
    if (entry.what <= SLOT_JOB)
        ((struct job *)entry.arg)->position = (uint32_t)position;
}

bool tpool__backlog_init(struct backlog *backlog)
{
    *backlog = (struct backlog){0};
    for (unsigned level = 0; level < LEVELS; level++)
        list_init(&backlog->lists[level]);
    list_init(&backlog->turns);
    list_append(&backlog->turns, &backlog->ring_turn);
    list_init(&backlog->by_age);
    return tpool__ring_init(&backlog->ring);
}

void tpool__backlog_review_lane(struct backlog *backlog, tpool_lane *lane)
{
    size_t free_slots = lane->max_active - lane->active;
    size_t ready = lane->queued < free_slots ? lane->queued : free_slots;
    if (ready == 0)
        list_remove(&lane->turn);
    else if (lane->ready == 0)
        list_append(&backlog->turns, &lane->turn);
    backlog->ready_in_lanes += ready - lane->ready;
    lane->ready = ready;
}

void tpool__backlog_push(struct backlog *backlog, struct work work)
{
    struct job *job = work.job;
    if (!job) {
        tpool__ring_push(&backlog->ring, (struct entry){(uintptr_t)work.run, work.arg});
        return;
    }
    if (job->flags & JOB_MANAGED)
        list_append(&backlog->by_age, &job_managed(job)->by_age);
    tpool_lane *lane = job_lane(job);
    if (!lane && job->level == LEVEL_NORMAL) {
        /* Once it is in the ring a worker may run it and free it. */
        job->place = PLACE_RING;
        job->position = (uint32_t)backlog->ring.tail;
        tpool__ring_push(&backlog->ring, entry_of_job(job));
        return;
    }
    job->place = PLACE_LIST;
    list_append(lane ? &lane->queue : &backlog->lists[job->level], &job_managed(job)->in_queue);
    if (lane) {
        lane->queued++;
        backlog->in_lanes++;
        tpool__backlog_review_lane(backlog, lane);
    } else {
        backlog->listed[job->level]++;
    }
}

bool tpool__backlog_holds(const struct backlog *backlog, struct job *job)
{
    return job->place == PLACE_LIST ||
           (job->place == PLACE_RING &&
            tpool__ring_holds(&backlog->ring, job->position, entry_of_job(job)));
}

void tpool__backlog_remove(struct backlog *backlog, struct work work)
{
    struct job *job = work.job;
    if (!job) {
        tpool__ring_remove(&backlog->ring, (uint32_t)backlog->ring.head, note_position);
        return;
    }
    if (job->flags & JOB_MANAGED)
        list_remove(&job_managed(job)->by_age);
    tpool_lane *lane = job_lane(job);
    if (job->place == PLACE_RING) {
        tpool__ring_remove(&backlog->ring, job->position, note_position);
    } else if (lane) {
        list_remove(&job_managed(job)->in_queue);
        lane->queued--;
        backlog->in_lanes--;
        tpool__backlog_review_lane(backlog, lane);
    } else {
        list_remove(&job_managed(job)->in_queue);
        backlog->listed[job->level]--;
    }
    job->place = PLACE_NONE;
}

struct work tpool__backlog_front(struct backlog *backlog, unsigned level)
{
    return level == LEVEL_NORMAL ? work_of_entry(tpool__ring_front(&backlog->ring))
                                 : list_front(&backlog->lists[level]);
}

struct work tpool__backlog_lane_front(const tpool_lane *lane)
{
    return list_front(&lane->queue);
}

struct job *tpool__backlog_oldest(const struct backlog *backlog)
{
    if (list_is_empty(&backlog->by_age))
        return NULL;
    return &CONTAINER_OF(backlog->by_age.next, struct managed_job, by_age)->timed.job;
}

/* The highest level with work, unless a lower one has been passed over too often. */
static unsigned choose_level(struct backlog *backlog)
{
    unsigned chosen = LEVEL_NORMAL;
    bool found = false;
    for (unsigned level = LEVELS; level-- > 0;) {
        if (backlog_at_level(backlog, level) == 0 &&
            (level != LEVEL_NORMAL || backlog->ready_in_lanes == 0)) {
            backlog->passed_over[level] = 0;
        } else if (!found || backlog->passed_over[level]++ >= MOST_TIMES_PASSED_OVER) {
            chosen = level;
            found = true;
        }
    }
    backlog->passed_over[chosen] = 0;
    return chosen;
}

struct work tpool__backlog_next(struct backlog *backlog)
{
    unsigned level = choose_level(backlog);
    while (level == LEVEL_NORMAL && backlog->ready_in_lanes > 0) {
        struct link *turn = backlog->turns.next;
        list_remove(turn);
        list_append(&backlog->turns, turn);
        if (turn != &backlog->ring_turn)
            return tpool__backlog_lane_front(CONTAINER_OF(turn, tpool_lane, turn));
        if (ring_count(&backlog->ring) > 0)
            break;
    }
    return tpool__backlog_front(backlog, level);
}
