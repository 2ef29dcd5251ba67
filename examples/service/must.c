#include "service/must.h"

#include "common/log.h"

void *must_have(void *allocated)
{
    if (!allocated)
        log_fatal("out of memory");
    return allocated;
}

tpool *must_start_pool(const tpool_config *config)
{
    tpool *pool;
    tpool_status status = tpool_new(config, &pool);
    if (status == TPOOL_OK)
        status = tpool_prestart(pool);
    if (status != TPOOL_OK)
        log_fatal("cannot start the %s pool: %s", config->factory.name,
                  status == TPOOL_INVALID ? tpool_config_error(config) : tpool_strerror(status));
    return pool;
}

bool must_schedule(tpool *pool, const tpool_task *task, tpool_duration delay)
{
    tpool_status status = tpool_schedule(pool, task, &(tpool_timer){.delay = delay}, NULL);
    if (status != TPOOL_OK && status != TPOOL_CLOSED)
        log_fatal("cannot set a timer: %s", tpool_strerror(status));
    return status == TPOOL_OK;
}
