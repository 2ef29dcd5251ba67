/* libuv's one pool for the process, with no bound. Only a loop's own thread may submit, so each
 * producer has a loop, and it reuses the requests that the loop hands back. */
#include "runner/runner.h"

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#define REAP_EVERY 1024

static task_fn task;
static _Thread_local uv_loop_t loop;
static _Thread_local uv_work_t *spare; /* linked through data */
static _Thread_local size_t submitted;

static void run_task(uv_work_t *request)
{
    task(request->data);
}

static void recycle(uv_work_t *request, int status)
{
    REQUIRE(status == 0, "libuv dropped a task");
    request->data = spare;
    spare = request;
}

static bool submit(void *arg)
{
    if (submitted == 0)
        REQUIRE(uv_loop_init(&loop) == 0, "libuv made no loop");
    if (++submitted % REAP_EVERY == 0)
        uv_run(&loop, UV_RUN_NOWAIT);
    uv_work_t *request = spare;
    if (request)
        spare = request->data;
    else
        request = malloc(sizeof *request);
    REQUIRE(request, "no memory for a request");
    request->data = arg;
    return uv_queue_work(&loop, request, run_task, recycle) == 0;
}

static void flush(void)
{
    if (submitted == 0)
        return;
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    submitted = 0;
    while (spare) {
        uv_work_t *next = spare->data;
        free(spare);
        spare = next;
    }
}

/* The threads start with the first warm-up sample, and stay. */
static submit_fn open_pool(const struct job *job, task_fn run)
{
    char size[16];
    snprintf(size, sizeof size, "%u", job->workers);
    setenv("UV_THREADPOOL_SIZE", size, 0);
    task = run;
    return submit;
}

const struct adapter adapter = {.open = open_pool, .close = flush, .flush = flush};
