/* What the calling thread is doing for a pool. Frames nest on the thread's stack: a task may run
 * another, or drop one and so run its done. Only its own thread writes a frame, except for the
 * fields tagged P, and others read it only while that thread is stalled (see stall.h). */
#ifndef TPOOL_FRAME_H
#define TPOOL_FRAME_H

#include "job.h"

enum frame_kind {
    FRAME_TASK,
    FRAME_DONE,     /* done or on_drop */
    FRAME_STARTING, /* spawn or on_thread_start, for which other submits may be waiting */
    FRAME_CALLBACK, /* any other */
};

struct worker;

struct tpool__frame {
    struct tpool__frame *parent;
    tpool *pool;
    struct worker *worker; /* this thread, if it is a worker of any pool */
    void *worker_data;
    enum frame_kind kind;
    /* What cannot end before this frame does. */
    struct job *job;
    tpool_group *group;
    tpool_lane *lane;

    bool has_on_stop;           /* the fields below are in use */
    bool in_on_stop;            /* P: another thread is running it */
    void (*on_stop)(void *arg); /* P */
    void *on_stop_arg;          /* P */
    tpool__signal *sleeping_on; /* P */
    struct link stoppable;      /* P: in the pool's list while a stop request must be delivered */
};

static inline struct tpool__frame *frame_current(void)
{
    return tpool__local()->frame;
}

static inline void frame_push(struct tpool__frame *frame, tpool *pool, enum frame_kind kind)
{
    struct tpool__frame *parent = frame_current();
    *frame = (struct tpool__frame){
        .parent = parent,
        .pool = pool,
        .worker = parent ? parent->worker : NULL,
        .worker_data = parent && parent->pool == pool ? parent->worker_data : NULL,
        .kind = kind,
    };
    list_init(&frame->stoppable);
    tpool__local()->frame = frame;
}

static inline void frame_set_job(struct tpool__frame *frame, struct job *job)
{
    frame->job = job;
    frame->group = job ? job->group : NULL;
    frame->lane = job_lane(job);
}

static inline void frame_pop(const struct tpool__frame *frame)
{
    tpool__local()->frame = frame->parent;
}

static inline bool frame_is_task_of(const struct tpool__frame *frame, const tpool *pool)
{
    return frame && frame->kind == FRAME_TASK && frame->pool == pool;
}

/* Whether a chain is part of starting a worker of this pool, or with NULL of any. */
static inline bool frame_is_starting(const struct tpool__frame *frame, const tpool *pool)
{
    for (; frame; frame = frame->parent)
        if (frame->kind == FRAME_STARTING && (!pool || frame->pool == pool))
            return true;
    return false;
}

/* How many frames of a chain have a field equal to a value. */
#define FRAMES_WITH(top, field, value) frames_with(top, offsetof(struct tpool__frame, field), value)

static inline size_t frames_with(const struct tpool__frame *frame, size_t offset, const void *value)
{
    size_t count = 0;
    for (; frame; frame = frame->parent) {
        const void *field;
        __builtin_memcpy(&field, (const char *)frame + offset, sizeof field);
        count += field == value;
    }
    return count;
}

#endif
