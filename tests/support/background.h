/* Calls that block, made on a thread of their own so that the test can go on. */
#ifndef TESTS_SUPPORT_BACKGROUND_H
#define TESTS_SUPPORT_BACKGROUND_H

#include "probe.h"

typedef struct {
    pthread_t thread;
    tpool_status (*call)(void *arg);
    void *arg;
    atomic_long thread_id;
    tpool_status status;
    atomic_bool returned;
} background;

void start_call(background *caller, tpool_status (*call)(void *arg), void *arg);
/* Also waits until the thread is asleep in the call, and fails the test if the call returns. */
void start_blocked_call(background *caller, tpool_status (*call)(void *arg), void *arg);
/* Also waits until the pool counts one more blocked submitter. */
void start_blocked_submit(background *caller, tpool *pool, probe *subject);
bool has_returned(background *caller);
tpool_status finish_call(background *caller);

/* Calls to make. The waits have no time limit. */
tpool_status call_submit(void *subject); /* to the pool named in the probe */
tpool_status call_free(void *pool);
tpool_status call_wait_idle(void *pool);
tpool_status call_wait_terminated(void *pool);
tpool_status call_future_wait(void *future);
tpool_status call_group_wait(void *group);

#endif
