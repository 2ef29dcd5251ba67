#include "model.h"

#define FOR_EACH_TASK(task, model)                                                                 \
    for (__typeof__ (&(model)->tasks[0])(task) = (model)->tasks;                                   \
         (task) < (model)->tasks + MODEL_TASKS; (task)++)

enum {
    ANY = -2
};

static size_t count_in(const struct model *model, enum stage stage, int lane)
{
    size_t count = 0;
    FOR_EACH_TASK(task, model)
    count += task->stage == stage && (lane == ANY || task->lane == lane);
    return count;
}

size_t model_count(const struct model *model, enum stage stage)
{
    return count_in(model, stage, ANY);
}

static struct model_task *oldest(struct model *model, enum stage stage, int lane, int priority)
{
    struct model_task *found = NULL;
    FOR_EACH_TASK(task, model)
    if (task->stage == stage && task->lane == lane &&
        (priority == ANY || task->priority == priority) && (!found || task->since < found->since))
        found = task;
    return found;
}

static void move(struct model *model, struct model_task *task, enum stage stage)
{
    task->stage = stage;
    task->since = ++model->sequence;
}

static void end(struct model *model, struct model_task *task, tpool_status outcome)
{
    move(model, task, ENDED);
    task->status = outcome;
    task->alarm = 0;
    if (task->in_group && model->group_failure == TPOOL_OK)
        model->group_failure = outcome;
}

static void drop(struct model *model, struct model_task *task, tpool_status why)
{
    end(model, task, why);
    model->stats.cancelled += why == TPOOL_CANCELLED;
    model->stats.discarded += why == TPOOL_DISCARDED;
    model->stats.expired += why == TPOOL_EXPIRED;
}

static void refuse(struct model *model, struct model_task *task, tpool_status why)
{
    move(model, task, REFUSED);
    task->status = why;
    task->alarm = 0;
    model->stats.rejected++;
}

/* False if the task's group has been cancelled, which ends it at once. */
static bool accept(struct model *model, struct model_task *task)
{
    model->stats.accepted++;
    move(model, task, QUEUED);
    if (!task->in_group)
        return true;
    if (!model->group_in_round)
        model->group_failure = TPOOL_OK;
    model->group_in_round = true;
    if (model->group_stopped)
        drop(model, task, TPOOL_CANCELLED);
    return !model->group_stopped;
}

static bool has_room(const struct model *model, int lane)
{
    if (lane != NO_LANE)
        return count_in(model, QUEUED, lane) + count_in(model, RUNNING, lane) <
               model->lanes[lane].max_active + model->lanes[lane].queue_capacity;
    return count_in(model, QUEUED, NO_LANE) + model_count(model, RUNNING) <
           model->config.max_threads + model->config.queue_capacity;
}

/* The oldest task of the lowest priority, up to the given one, makes way. */
static bool replace(struct model *model, struct model_task *task, int highest)
{
    for (int priority = TPOOL_PRIORITY_LOW; priority <= highest; priority++) {
        struct model_task *victim = oldest(model, QUEUED, task->lane, priority);
        if (!victim)
            continue;
        if (accept(model, task))
            drop(model, victim, TPOOL_DISCARDED);
        return true;
    }
    return false;
}

void model_finish(struct model *model, struct model_task *task)
{
    end(model, task, task->result ? TPOOL_FAILED : TPOOL_OK);
    model->stats.completed++;
    model->stats.failed += task->result != 0;
}

static void apply_policy(struct model *model, struct model_task *task, tpool_reject policy)
{
    if (policy == TPOOL_REJECT_DISCARD_OLDEST && replace(model, task, task->priority))
        return;
    if (policy == TPOOL_REJECT_BLOCK) {
        move(model, task, IN_LINE);
    } else if (policy == TPOOL_REJECT_DISCARD || policy == TPOOL_REJECT_DISCARD_OLDEST) {
        if (accept(model, task))
            drop(model, task, TPOOL_DISCARDED);
    } else if (policy == TPOOL_REJECT_CALLER_RUNS && task->lane == NO_LANE && !model->paused) {
        if (accept(model, task))
            model_finish(model, task);
    } else {
        refuse(model, task, TPOOL_FULL);
    }
}

void model_submit(struct model *model, struct model_task *task, tpool_reject policy)
{
    if (model->closed)
        refuse(model, task, TPOOL_CLOSED);
    else if (has_room(model, task->lane) || (task->in_group && model->group_stopped))
        accept(model, task);
    else if (!model->config.displace || !replace(model, task, task->priority - 1))
        apply_policy(model, task, policy);
    if (policy == TPOOL_REJECT_BLOCK && task->stage != IN_LINE)
        task->alarm = 0;
}

void model_schedule(struct model *model, struct model_task *task)
{
    if (model->closed)
        refuse(model, task, TPOOL_CLOSED);
    else
        move(model, task, WAITING_FOR_TIME);
}

bool model_cancel(struct model *model, struct model_task *task)
{
    enum stage stage = task->stage;
    if (stage == RUNNING)
        task->stop_requested = true;
    else if (stage == QUEUED)
        drop(model, task, TPOOL_CANCELLED);
    else if (task->is_timer && (stage == WAITING_FOR_TIME || stage == IN_LINE))
        end(model, task, TPOOL_CANCELLED);
    return task->stage != stage;
}

void model_ring(struct model *model, struct model_task *task)
{
    task->alarm = 0;
    if (task->stage == WAITING_FOR_TIME)
        move(model, task, IN_LINE);
    else if (task->stage == IN_LINE)
        refuse(model, task, TPOOL_TIMEOUT);
    else
        drop(model, task, TPOOL_EXPIRED);
}

void model_shutdown(struct model *model, bool now)
{
    model->closed = true;
    model->paused = false;
    FOR_EACH_TASK(task, model)
    {
        if (task->stage == IN_LINE && !task->is_timer)
            refuse(model, task, TPOOL_CLOSED);
        else if (now || task->stage == WAITING_FOR_TIME)
            model_cancel(model, task);
    }
}

void model_cancel_group(struct model *model)
{
    model->group_stopped = model->group_in_round;
    FOR_EACH_TASK(task, model)
    if (task->in_group)
        model_cancel(model, task);
}

tpool_status model_poll_group(struct model *model)
{
    FOR_EACH_TASK(task, model)
    if (task->in_group && (task->stage == QUEUED || task->stage == RUNNING))
        return TPOOL_TIMEOUT;
    model->group_in_round = model->group_stopped = false;
    return model->group_failure;
}

static size_t startable_in(const struct model *model, int lane)
{
    size_t queued = count_in(model, QUEUED, lane);
    if (lane == NO_LANE)
        return queued;
    size_t slots = model->lanes[lane].max_active - count_in(model, RUNNING, lane);
    return queued < slots ? queued : slots;
}

/* An idle worker, a new thread below core, the queue, a new thread below max. */
static void adjust_threads(struct model *model)
{
    const tpool_config *config = &model->config;
    size_t running = model_count(model, RUNNING), demand = running;
    for (int lane = NO_LANE; lane < MODEL_LANES; lane++)
        demand += startable_in(model, lane);
    unsigned *threads = &model->stats.threads;
    bool eager = config->core_threads == 0 || config->grow_first;
    while (*threads < config->max_threads &&
           demand >
               *threads + (eager || *threads < config->core_threads ? 0 : config->queue_capacity))
        ++*threads;
    while (*threads > config->max_threads && *threads > running)
        --*threads;
    if (model->closed && demand == 0)
        *threads = 0;
}

static struct model_task *next_to_start(struct model *model)
{
    struct model_task *next = oldest(model, QUEUED, NO_LANE, TPOOL_PRIORITY_HIGH);
    if (next)
        return next;
    for (int lane = NO_LANE; lane < MODEL_LANES; lane++) {
        struct model_task *front = oldest(model, QUEUED, lane, TPOOL_PRIORITY_NORMAL);
        if (front && startable_in(model, lane) && (!next || front->has_started))
            next = front;
    }
    return next ? next : oldest(model, QUEUED, NO_LANE, TPOOL_PRIORITY_LOW);
}

static void start(struct model *model, struct model_task *task)
{
    move(model, task, RUNNING);
    task->alarm = 0;
}

/* A thread that starts to make room may take the head of the queue before the newcomer is in it. */
static void start_new_thread_early(struct model *model)
{
    struct model_task *newcomer = next_to_start(model);
    if (model->paused || model->stats.threads <= model->threads_at_rest || !newcomer ||
        newcomer->since != model->sequence || newcomer->has_started)
        return;
    newcomer->stage = IN_LINE;
    struct model_task *head = next_to_start(model);
    newcomer->stage = QUEUED;
    if (head)
        start(model, head);
}

void model_settle(struct model *model)
{
    struct model_task *task;
    for (int lane = NO_LANE; lane < MODEL_LANES; lane++) {
        while ((task = oldest(model, IN_LINE, lane, ANY)) && has_room(model, lane)) {
            task->alarm = 0;
            accept(model, task);
        }
    }
    adjust_threads(model);
    start_new_thread_early(model);
    model->threads_at_rest = model->stats.threads;
    while (!model->paused && model_count(model, RUNNING) < model->stats.threads &&
           (task = next_to_start(model)))
        start(model, task);
}
