#include "admission.h"

#include "deadline.h"
#include "group.h"
#include "keeper.h"
#include "stall.h"
#include "timing.h"

static void fill_job(struct job *job, const struct request *request)
{
    const tpool_task *task = request->task;
    tpool__store(&job->state, request->future ? JOB_HELD : 0, memory_order_relaxed);
    job->run = task->run;
    job->arg = task->arg;
    job->done = task->done;
    job->level = (uint8_t)task_level(task);
    if (job->flags & JOB_MANAGED) {
        job_managed(job)->expire_after = task_expiry(job->pool, task);
        job_managed(job)->lane = task->lane;
        if (task->lane)
            task->lane->holders++;
    }
}

tpool_status tpool__adopt(tpool *pool, struct request *request, unsigned flags)
{
    const tpool_task *task = request->task;
    request->work = (struct work){task->run, task->arg, NULL};
    if (task_is_managed(pool, task))
        flags |= JOB_MANAGED;
    if (request->future)
        flags |= JOB_HAD_FUTURE;
    if (flags == 0 && !task->done && !task->group)
        return TPOOL_OK;

    struct job *job;
    if (task->group) {
        tpool_status status = tpool__group_join(task->group, pool, flags, request->terms, &job,
                                                &request->group_stopped);
        if (status != TPOOL_OK)
            return status;
    } else if ((job = tpool__job_new(&pool->slab, pool, NULL, flags)) == NULL) {
        return TPOOL_NO_MEMORY;
    }
    fill_job(job, request);
    request->work.job = job;
    if (request->future)
        *request->future = (tpool_future *)job;
    return TPOOL_OK;
}

static void prepare_managed(tpool *pool, struct job *job)
{
    struct managed_job *managed = job_managed(job);
    if (managed->lane)
        managed->lane->unfinished++;
    if (!pool->timing && !managed->expire_after)
        return;
    managed->since = tpool__now();
    if (pool->config.shed && !managed->lane && backlog_at_level(&pool->backlog, job->level) == 0)
        tpool__note_empty_level(pool, job->level);
    if (managed->expire_after)
        tpool__watch_expiry(pool, job, time_add(managed->since, managed->expire_after));
}

static void enqueue(tpool *pool, struct work work)
{
    if (work.job && !list_is_empty(&pool->stalls))
        tpool__poke_helpers(pool, work.job);
    if (work.job && (work.job->flags & JOB_MANAGED))
        prepare_managed(pool, work.job);
    tpool__backlog_push(&pool->backlog, work);
}

static bool reserve_queue(tpool *pool, const tpool_lane *lane, unsigned level)
{
    return lane || level != LEVEL_NORMAL || ring_segment_room(&pool->backlog.ring) > 0 ||
           tpool__ring_reserve(&pool->backlog.ring);
}

tpool_status tpool__accept(tpool *pool, struct request *request)
{
    if (!reserve_queue(pool, request->task->lane, task_level(request->task)))
        return TPOOL_NO_MEMORY;
    tpool_status status = tpool__adopt(pool, request, 0);
    if (status != TPOOL_OK)
        return status;
    if (!request->group_stopped) {
        pool->accepted++;
        enqueue(pool, request->work);
    } else {
        pool->notifying++; /* keeps the pool from ending until the submitter has ended the task */
    }
    return TPOOL_OK;
}

static void dequeue(tpool *pool, struct work work)
{
    TPOOL__ASSERT(pool_is_frozen(pool));
    tpool__backlog_remove(&pool->backlog, work);
    if (work.job && (work.job->flags & JOB_MANAGED) && job_managed(work.job)->expire_after)
        tpool__forget_expiry(pool, work.job);
}

void tpool__withdraw(tpool *pool, struct work work)
{
    dequeue(pool, work);
    tpool_lane *lane = job_lane(work.job);
    if (lane)
        tpool__lane_free_place(lane);
    if (work.job)
        tpool__poke_helpers(pool, lane ? NULL : work.job);
}

bool tpool__take_to_run(tpool *pool, struct work work)
{
    if (!work.job || !(work.job->flags & JOB_MANAGED)) {
        dequeue(pool, work);
        return true;
    }
    struct managed_job *managed = job_managed(work.job);
    bool is_series = work.job->flags & JOB_SERIES;
    tpool__time now = pool->timing || managed->expire_after || is_series ? tpool__now() : 0;
    if (managed->expire_after && now >= managed->timed.node.due) {
        tpool__withdraw(pool, work);
        return false;
    }
    if (managed->lane)
        managed->lane->active++; /* before dequeue, which reviews the lane */
    dequeue(pool, work);
    if (pool->timing)
        tpool__histogram_add(&pool->timing->waits, now - managed->since);
    managed->since = now;
    if (is_series)
        tpool__series_begin_run(work.job, now);
    return true;
}

static struct link *line_of(tpool *pool, tpool_lane *lane)
{
    return lane ? &lane->line : &pool->line;
}

static struct request *request_of_node(struct wheel_node *node)
{
    return node->due == NODE_IS_REQUEST ? CONTAINER_OF(node, struct request, node) : NULL;
}

void tpool__join_line(tpool *pool, tpool_lane *lane, struct wheel_node *node)
{
    list_append(line_of(pool, lane), &node->link);
    pool->in_line += !lane;
    struct request *request = request_of_node(node);
    if (!request) {
        job_of_node(node)->place = PLACE_LINE;
        pool->due_timers++;
        return;
    }
    pool->blocked++;
    if (lane)
        lane->stalled_slots += request->lane_slots;
}

void tpool__leave_line(tpool *pool, tpool_lane *lane, struct wheel_node *node)
{
    list_remove(&node->link);
    pool->in_line -= !lane;
    struct request *request = request_of_node(node);
    if (!request) {
        job_of_node(node)->place = PLACE_NONE;
        pool->due_timers--;
        return;
    }
    pool->blocked--;
    pool->impatient -= request->impatient;
    if (lane)
        lane->stalled_slots -= request->lane_slots;
}

static void answer(tpool *pool, struct request *request, tpool_status status)
{
    tpool__leave_line(pool, request->task->lane, &request->node);
    request->status = status;
    tpool__poke(pool, request->stall);
}

bool tpool__admit_timer(tpool *pool, struct job *job)
{
    if (!reserve_queue(pool, job_lane(job), job->level)) {
        tpool__keeper_wake(pool, time_add(tpool__now(), KEEPER_RETRY_DELAY));
        return false;
    }
    tpool__leave_line(pool, job_lane(job), &job_timed(job)->node);
    pool->timers--;
    pool->series_firing += (job->flags & JOB_SERIES) != 0;
    pool->accepted++;
    enqueue(pool, work_of_job(job));
    return true;
}

void tpool__serve_line(tpool *pool, tpool_lane *lane)
{
    struct link *line = line_of(pool, lane);
    while (!list_is_empty(line) && pool_has_room(pool, lane) && pool->phase < PHASE_STOPPING) {
        struct wheel_node *node = CONTAINER_OF(line->next, struct wheel_node, link);
        struct request *request = request_of_node(node);
        if (request)
            answer(pool, request, tpool__accept(pool, request));
        else if (!tpool__admit_timer(pool, job_of_node(node)))
            return;
    }
}

void tpool__serve_all_lanes(tpool *pool)
{
    LIST_FOR_EACH (link, &pool->lanes)
        tpool__serve_line(pool, CONTAINER_OF(link, tpool_lane, in_pool));
}

static void close_line(tpool *pool, struct link *line)
{
    LIST_FOR_EACH (link, line) {
        struct request *request = request_of_node(CONTAINER_OF(link, struct wheel_node, link));
        if (request && (!request->from_own_task || pool->phase >= PHASE_STOPPING))
            answer(pool, request, TPOOL_CLOSED);
    }
}

void tpool__close_lines(tpool *pool)
{
    close_line(pool, &pool->line);
    if (pool->blocked == 0)
        return;
    LIST_FOR_EACH (link, &pool->lanes)
        close_line(pool, &CONTAINER_OF(link, tpool_lane, in_pool)->line);
}

/* Only after tpool__close_lines has emptied the lines of submitters. A lane whose line is empty
 * moves to the back, so that repeated calls pass each lane once. */
struct job *tpool__any_due_timer(tpool *pool)
{
    if (pool->due_timers == 0)
        return NULL;
    struct link *line = &pool->line;
    while (list_is_empty(line)) {
        tpool_lane *lane = CONTAINER_OF(pool->lanes.next, tpool_lane, in_pool);
        line = &lane->line;
        if (list_is_empty(line)) {
            list_remove(&lane->in_pool);
            list_append(&pool->lanes, &lane->in_pool);
        }
    }
    return job_of_node(CONTAINER_OF(line->next, struct wheel_node, link));
}
