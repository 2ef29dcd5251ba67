/* Checking, defaulting and copying a tpool_config. */
#include "config.h"

#include "abi.h"
#include "platform/platform.h"

#define OWN_FIELDS_SIZE offsetof(tpool_config, factory)
#define LIVE_FIELDS_SIZE offsetof(tpool_config, expire_after)

static const char *check_threads(const tpool_config *config)
{
    if (config->core_threads > TPOOL_THREAD_LIMIT)
        return "core_threads is above the limit of 16383";
    if (config->max_threads > TPOOL_THREAD_LIMIT)
        return "max_threads is above the limit of 16383";
    if (config->max_threads != 0 && config->max_threads < config->core_threads)
        return "max_threads is below core_threads";
    if (config->core_threads != 0 && config->max_threads > config->core_threads &&
        config->queue_capacity == TPOOL_UNBOUNDED && !config->grow_first && !config->shed)
        return "max_threads would never be reached, because an unbounded queue_capacity never "
               "fills; set grow_first";
    return NULL;
}

static const char *check_times(const tpool_config *config)
{
    if (config->keep_alive < 0)
        return "keep_alive is negative";
    if (config->block_timeout < 0)
        return "block_timeout is negative";
    if (config->expire_after < 0)
        return "expire_after is negative";
    if (config->shed_target < 0)
        return "shed_target is negative";
    if (config->shed_interval < 0)
        return "shed_interval is negative";
    return NULL;
}

static const char *check_policies(const tpool_config *config)
{
    if (!is_reject_policy(config->reject))
        return "reject is not a tpool_reject value";
    if (config->reject == TPOOL_REJECT_BLOCK && config->block_timeout == 0)
        return "block_timeout must be set for TPOOL_REJECT_BLOCK; it may be TPOOL_FOREVER";
    if (config->shed_target != 0 && !config->shed)
        return "shed_target has no effect without shed";
    if (config->shed_interval != 0 && !config->shed)
        return "shed_interval has no effect without shed";
    return NULL;
}

/* The factory comes last, so its size tells where the configuration's own fields end. */
bool tpool__config_import(tpool_config *to, const tpool_config *from, size_t config_size,
                          size_t factory_size)
{
    if (!from) {
        *to = (tpool_config){0};
        return true;
    }
    if (factory_size > config_size)
        return false;
    size_t own_size = config_size - factory_size;
    return abi_copy(to, OWN_FIELDS_SIZE, from, own_size) &&
           abi_copy(&to->factory, sizeof to->factory, (const char *)from + own_size, factory_size);
}

void tpool__config_export(tpool_config *to, size_t config_size, size_t factory_size,
                          const tpool_config *from)
{
    size_t own_size = config_size - factory_size;
    abi_copy(to, own_size, from, OWN_FIELDS_SIZE);
    abi_copy((char *)to + own_size, factory_size, &from->factory, sizeof from->factory);
}

const char *tpool__config_check(const tpool_config *config)
{
    const char *error = check_threads(config);
    if (!error)
        error = check_times(config);
    return error ? error : check_policies(config);
}

const char *tpool_config_error_sized(const tpool_config *config, size_t config_size,
                                     size_t factory_size)
{
    tpool_config own;
    if (!tpool__config_import(&own, config, config_size, factory_size))
        return "the configuration sets a field that this version of the library lacks";
    return tpool__config_check(&own);
}

unsigned tpool_usable_cpus(void)
{
    return tpool__usable_cpus();
}

void tpool__config_fill_defaults(tpool_config *config)
{
    if (config->max_threads == 0)
        config->max_threads = config->core_threads ? config->core_threads : tpool__usable_cpus();
    if (config->keep_alive == 0)
        config->keep_alive = TPOOL_SEC(60);
    if (config->max_timers == 0)
        config->max_timers = TPOOL_DEFAULT_MAX_TIMERS;
    if (config->shed)
        config->measure_times = true;
    if (!config->factory.name)
        config->factory.name = "tpool";
    if (config->factory.stack_size == 0)
        config->factory.stack_size = TPOOL_DEFAULT_STACK_SIZE;
}

#define KEEPS(field) (!wanted->field || wanted->field == current->field)

static bool keeps_factory(const tpool_thread_factory *current, const tpool_thread_factory *wanted)
{
    bool keeps_mask = KEEPS(signal_mask) ||
                      (current->signal_mask &&
                       memcmp(wanted->signal_mask, current->signal_mask, sizeof(sigset_t)) == 0);
    return (KEEPS(name) || strcmp(wanted->name, current->name) == 0) && KEEPS(stack_size) &&
           KEEPS(spawn) && KEEPS(on_thread_start) && KEEPS(on_thread_exit) && KEEPS(context) &&
           keeps_mask;
}

bool tpool__config_keeps_fixed(const tpool_config *current, const tpool_config *wanted)
{
    return KEEPS(expire_after) && KEEPS(displace) && KEEPS(measure_times) && KEEPS(shed) &&
           KEEPS(shed_target) && KEEPS(shed_interval) && KEEPS(max_timers) && KEEPS(on_full) &&
           KEEPS(on_drop) && KEEPS(before_task) && KEEPS(after_task) && KEEPS(on_terminated) &&
           KEEPS(context) && keeps_factory(&current->factory, &wanted->factory);
}

void tpool__config_copy_live(tpool_config *to, const tpool_config *from)
{
    memcpy(to, from, LIVE_FIELDS_SIZE);
}
