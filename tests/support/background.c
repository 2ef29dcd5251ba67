#include "background.h"

#include "process.h"

static void *make_call(void *arg)
{
    background *caller = arg;
    atomic_store(&caller->thread_id, own_thread_id());
    caller->status = caller->call(caller->arg);
    atomic_store(&caller->returned, true);
    return NULL;
}

void start_call(background *caller, tpool_status (*call)(void *arg), void *arg)
{
    *caller = (background){.call = call, .arg = arg};
    ASSERT_EQ(pthread_create(&caller->thread, NULL, make_call, caller), 0);
}

void start_blocked_call(background *caller, tpool_status (*call)(void *arg), void *arg)
{
    start_call(caller, call, arg);
    EVENTUALLY(atomic_load(&caller->thread_id) != 0);
    EVENTUALLY(has_returned(caller) || stays_asleep(atomic_load(&caller->thread_id)));
    ASSERT_THAT(!has_returned(caller));
}

tpool_status call_submit(void *subject)
{
    return submit(((probe *)subject)->pool, subject);
}

void start_blocked_submit(background *caller, tpool *pool, probe *subject)
{
    size_t blocked = stats_of(pool).blocked;
    subject->pool = pool;
    start_call(caller, call_submit, subject);
    EVENTUALLY(stats_of(pool).blocked == blocked + 1);
}

bool has_returned(background *caller)
{
    return atomic_load(&caller->returned);
}

tpool_status finish_call(background *caller)
{
    EVENTUALLY(has_returned(caller));
    ASSERT_EQ(pthread_join(caller->thread, NULL), 0);
    return caller->status;
}

tpool_status call_free(void *pool)
{
    tpool_free(pool);
    return TPOOL_OK;
}

tpool_status call_wait_idle(void *pool)
{
    return tpool_wait_idle(pool, TPOOL_FOREVER);
}

tpool_status call_wait_terminated(void *pool)
{
    return tpool_wait_terminated(pool, TPOOL_FOREVER);
}

tpool_status call_future_wait(void *future)
{
    return tpool_future_wait(future, TPOOL_FOREVER, NULL);
}

tpool_status call_group_wait(void *group)
{
    return tpool_group_wait(group, TPOOL_FOREVER);
}
