/* GThreadPool with threads of its own. Its queue has no bound. */
#include "runner/runner.h"

#include <glib.h>

static GThreadPool *pool;
static task_fn task;

static void run_task(gpointer arg, gpointer unused)
{
    (void)unused;
    task(arg);
}

static bool submit(void *arg)
{
    return g_thread_pool_push(pool, arg, NULL);
}

static submit_fn open_pool(const struct job *job, task_fn run)
{
    task = run;
    pool = g_thread_pool_new(run_task, NULL, (gint)job->workers, TRUE, NULL);
    REQUIRE(pool, "GLib made no pool");
    return submit;
}

static void close_pool(void)
{
    g_thread_pool_free(pool, FALSE, TRUE);
}

const struct adapter adapter = {.open = open_pool, .close = close_pool};
