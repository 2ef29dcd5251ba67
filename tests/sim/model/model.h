/* A pool as the contract describes it: one thread, one array, no short cuts. */
#ifndef SIM_MODEL_H
#define SIM_MODEL_H

#include "sim/host.h"

/* Too few tasks for a low priority to be owed a turn. */
enum {
    MODEL_TASKS = 32,
    MODEL_LANES = 2,
    NO_LANE = -1
};

enum stage {
    UNUSED,
    WAITING_FOR_TIME,
    IN_LINE,
    QUEUED,
    RUNNING,
    ENDED,
    REFUSED
};

struct model_task {
    enum stage stage;
    tpool_status status; /* the outcome, or the refusal */
    unsigned since;      /* orders the tasks of one stage */
    tpool__time alarm;   /* when it is due, expires or gives up waiting for room; or 0 */
    tpool_priority priority;
    int lane, result;
    bool is_timer, in_group, stop_requested;
    bool has_started; /* in the real pool, which may choose among lanes */
};

struct model {
    tpool_config config;
    tpool_lane_config lanes[MODEL_LANES];
    bool paused, closed, group_in_round, group_stopped;
    tpool_status group_failure;
    unsigned sequence, threads_at_rest;
    tpool_stats stats;
    struct model_task tasks[MODEL_TASKS];
};

void model_submit(struct model *model, struct model_task *task, tpool_reject policy);
void model_schedule(struct model *model, struct model_task *task);
void model_finish(struct model *model, struct model_task *task);
bool model_cancel(struct model *model, struct model_task *task);
void model_ring(struct model *model, struct model_task *task);
void model_shutdown(struct model *model, bool now);
void model_cancel_group(struct model *model);
/* A wait that does not block. */
tpool_status model_poll_group(struct model *model);

/* What follows by itself from a change: admissions from the lines, new threads and starts. */
void model_settle(struct model *model);
size_t model_count(const struct model *model, enum stage stage);

#endif
