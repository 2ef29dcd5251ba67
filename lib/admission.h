/* How a task gets a place and gives it up. Every call needs the pool's lock. */
#ifndef TPOOL_ADMISSION_H
#define TPOOL_ADMISSION_H

#include "group.h"
#include "pool.h"

struct stall;

/* A submit in progress. */
struct request {
    const tpool_task *task;
    tpool_future **future;
    bool from_done;
    bool from_own_task;
    enum join_terms terms;

    /* Once accepted. */
    struct work work;
    bool group_stopped; /* not queued: the submitter must end it as cancelled */

    /* While blocked. */
    struct wheel_node node; /* due is NODE_IS_REQUEST, which tells it from a timer in the line */
    struct stall *stall;
    size_t lane_slots; /* of the task's lane, held by the submitter */
    bool impatient;
    tpool_status status;
};

enum {
    NODE_IS_REQUEST = -1
};

static inline bool pool_has_room(const tpool *pool, const tpool_lane *lane)
{
    if (lane)
        return pool->threads > 0 && lane->unfinished < lane->limit;
    return pool_placed(pool) < pool_places(pool);
}

static inline unsigned task_level(const tpool_task *task)
{
    return (unsigned)(task->priority - TPOOL_PRIORITY_LOW);
}

/* 0 if the task never expires. */
static inline tpool_duration task_expiry(const tpool *pool, const tpool_task *task)
{
    tpool_duration expiry = task->expire_after ? task->expire_after : pool->config.expire_after;
    return expiry == TPOOL_FOREVER ? 0 : expiry;
}

static inline bool task_is_managed(const tpool *pool, const tpool_task *task)
{
    return pool->manages_all || task->lane || task->priority != TPOOL_PRIORITY_NORMAL ||
           (task->expire_after != 0 && task->expire_after != TPOOL_FOREVER);
}

/* Takes the task over: makes its job if it needs one, joins its group and hands out its future.
 * On an error nothing has happened. flags are for a timer's job. */
tpool_status tpool__adopt(tpool *pool, struct request *request, unsigned flags);
/* Adopts the task, counts it, and queues it unless its group has stopped. Checks no limit. */
tpool_status tpool__accept(tpool *pool, struct request *request);

/* These need the pool frozen, and a task that the backlog holds. */
/* Takes a task out unrun, to be passed to tpool__end_dropped. */
void tpool__withdraw(tpool *pool, struct work work);
/* Takes a task out to run it. False if it has expired, and was withdrawn instead. */
bool tpool__take_to_run(tpool *pool, struct work work);

/* The line is the lane's, or with NULL the pool's. */
void tpool__join_line(tpool *pool, tpool_lane *lane, struct wheel_node *node);
void tpool__leave_line(tpool *pool, tpool_lane *lane, struct wheel_node *node);
/* Queues a due timer from its line, room or not. False if memory ran out. */
bool tpool__admit_timer(tpool *pool, struct job *job);
/* Admits from a line while there is room. */
void tpool__serve_line(tpool *pool, tpool_lane *lane);
void tpool__serve_all_lanes(tpool *pool);
/* Answers TPOOL_CLOSED to the blocked submitters that the pool's phase shuts out. */
void tpool__close_lines(tpool *pool);
/* A due timer in any line, or NULL. */
struct job *tpool__any_due_timer(tpool *pool);

/* lane.c */
/* A task of the lane has given up its place. */
void tpool__lane_free_place(tpool_lane *lane);
/* A task of the lane has announced its end, so the next may start. */
void tpool__lane_free_slot(tpool_lane *lane);
void tpool__lane_release(tpool_lane *lane);

#endif
