/* Defaults, and the refusal of settings and tasks that make no sense. */
#include <signal.h>
#include <string.h>

#include "support/probe.h"

SUITE(config);

static void expect_named(const char *message, const char *field)
{
    cr_assert(message && strstr(message, field), "\"%s\" does not name %s",
              message ? message : "(no error)", field);
}

Test(config, p14_an_impossible_configuration_is_refused_by_name)
{
    static const struct {
        const char *field;
        tpool_config config;
    } cases[] = {
        {"max_threads", {.core_threads = 3, .max_threads = 2}},
        {"max_threads", {.max_threads = TPOOL_THREAD_LIMIT + 1}},
        {"core_threads", {.core_threads = TPOOL_THREAD_LIMIT + 1}},
        {"max_threads", {.core_threads = 1, .max_threads = 2, .queue_capacity = TPOOL_UNBOUNDED}},
        {"keep_alive", {.keep_alive = -1}},
        {"block_timeout", {.block_timeout = -1}},
        {"block_timeout", {.reject = TPOOL_REJECT_BLOCK}},
        {"expire_after", {.expire_after = INT64_MIN}},
        {"shed_target", {.shed = true, .shed_target = -1}},
        {"shed_interval", {.shed = true, .shed_interval = -1}},
        {"reject", {.reject = (tpool_reject)(TPOOL_REJECT_BLOCK + 1)}},
        {"reject", {.reject = (tpool_reject)-1}},
        {"shed_target", {.shed_target = 1}},
        {"shed_interval", {.shed_interval = 1}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_named(tpool_config_error(&cases[i].config), cases[i].field);
        tpool *pool = (tpool *)&pool;
        ASSERT_STATUS(tpool_new(&cases[i].config, &pool), TPOOL_INVALID);
        ASSERT_THAT(pool == NULL);
    }
}

Test(config, p14_the_edges_of_what_is_possible_work)
{
    static const tpool_config configs[] = {
        {.core_threads = 2, .max_threads = 2, .queue_capacity = TPOOL_UNBOUNDED},
        {.max_threads = 2, .queue_capacity = TPOOL_UNBOUNDED},
        {.max_threads = TPOOL_THREAD_LIMIT, .queue_capacity = TPOOL_UNBOUNDED - 1},
        {.keep_alive = 1, .retire_core = true},
        {.reject = TPOOL_REJECT_BLOCK, .block_timeout = TPOOL_FOREVER},
        {.max_timers = SIZE_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        ASSERT_THAT(tpool_config_error(&configs[i]) == NULL);
        tpool *pool = new_pool(&configs[i]);
        run_in(pool, NULL, NULL);
        tpool_free(pool);
    }
}

Test(config, p18_no_configuration_means_the_defaults)
{
    ASSERT_THAT(tpool_config_error(NULL) == NULL);
    tpool *pool = new_pool(NULL);
    tpool_config config = config_of(pool);
    ASSERT_EQ(config.max_threads, tpool_usable_cpus());
    ASSERT_EQ(config.keep_alive, TPOOL_SEC(60));
    ASSERT_EQ(config.reject, TPOOL_REJECT_FAIL);
    ASSERT_EQ(config.max_timers, TPOOL_DEFAULT_MAX_TIMERS);
    ASSERT_EQ(config.factory.stack_size, TPOOL_DEFAULT_STACK_SIZE);
    cr_assert_str_eq(config.factory.name, "tpool");

    gate held = {0};
    ASSERT_EQ(fill_pool(pool, gate_task, &held), tpool_usable_cpus());
    open_and_free(&held, pool);
}

Test(config, max_defaults_to_core_and_shedding_implies_timing)
{
    tpool *pool = NEW_POOL(.core_threads = 7, .shed = true);
    ASSERT_EQ(config_of(pool).max_threads, 7);
    ASSERT_THAT(config_of(pool).measure_times);
    tpool_free(pool);
}

Test(config, the_configuration_is_copied_with_its_name_and_mask)
{
    char name[] = "mail";
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    tpool_config given = {.max_threads = 3, .factory = {.name = name, .signal_mask = &mask}};
    tpool *pool = new_pool(&given);
    given.max_threads = 9;
    name[0] = 'f';
    sigemptyset(&mask);

    tpool_config kept = config_of(pool);
    ASSERT_EQ(kept.max_threads, 3);
    cr_assert_str_eq(kept.factory.name, "mail");
    ASSERT_EQ(sigismember(kept.factory.signal_mask, SIGUSR1), 1);
    tpool_free(pool);
}

Test(config, an_unfit_task_is_refused_by_name_and_not_counted)
{
    tpool *pool = NEW_POOL(.max_threads = 1), *other = NEW_POOL(.max_threads = 1);
    tpool_lane *own = new_lane(pool, 1, 1), *foreign = new_lane(other, 1, 1);
    const struct {
        const char *field;
        tpool_task task;
    } cases[] = {
        {"run", {0}},
        {"expire_after", {.run = empty_task, .expire_after = -1}},
        {"priority", {.run = empty_task, .priority = (tpool_priority)2}},
        {"priority", {.run = empty_task, .priority = (tpool_priority)-2}},
        {"priority", {.run = empty_task, .priority = TPOOL_PRIORITY_HIGH, .lane = own}},
        {"lane", {.run = empty_task, .lane = foreign}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_named(tpool_task_error(pool, &cases[i].task), cases[i].field);
        ASSERT_STATUS(tpool_submit(pool, &cases[i].task, NULL), TPOOL_INVALID);
        ASSERT_STATUS(tpool_schedule(pool, &cases[i].task, &(tpool_timer){0}, NULL), TPOOL_INVALID);
    }
    ASSERT_STATUS(tpool_execute(pool, NULL, NULL), TPOOL_INVALID);
    ASSERT_THAT(tpool_task_error(pool, &(tpool_task){.run = empty_task, .lane = own}) == NULL);
    ASSERT_EQ(stats_of(pool).accepted + stats_of(pool).rejected, 0);

    tpool_lane_free(own);
    tpool_lane_free(foreign);
    tpool_free(other);
    tpool_free(pool);
}

Test(config, a_missing_argument_is_invalid)
{
    tpool *pool = NEW_POOL(.max_threads = 1);
    tpool_group *group = NEW_GROUP(.keep_results = true);
    tpool_task task = {.run = empty_task};
    tpool_lane *lane;
    size_t taken;
    expect_named(tpool_task_error(NULL, &task), "pool");
    expect_named(tpool_task_error(pool, NULL), "task");
    const tpool_status answers[] = {
        tpool_new(NULL, NULL),
        tpool_prestart(NULL),
        tpool_reconfigure(pool, NULL),
        tpool_execute(NULL, empty_task, NULL),
        tpool_submit(NULL, &task, NULL),
        tpool_submit(pool, NULL, NULL),
        tpool_submit_batch(pool, NULL, 1, NULL, &taken),
        tpool_schedule(pool, &task, NULL, NULL),
        tpool_future_wait(NULL, 0, NULL),
        tpool_group_new(NULL),
        tpool_group_wait(NULL, 0),
        tpool_group_next(group, 0, NULL),
        tpool_group_fd(group, NULL),
        tpool_lane_new(NULL, &(tpool_lane_config){0}, &lane),
        tpool_lane_new(pool, &(tpool_lane_config){0}, NULL),
        tpool_wait_idle(NULL, 0),
        tpool_wait_terminated(NULL, 0),
        tpool_metrics_text(&pool, 1, NULL),
    };
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        cr_assert_eq(answers[i], TPOOL_INVALID, "call %zu: %s", i, tpool_strerror(answers[i]));
    tpool_group_free(group);
    tpool_free(pool);
}

Test(config, every_status_has_a_text_of_its_own)
{
    /* One past the last stands for any value that is not a status. */
    for (tpool_status one = TPOOL_OK; one <= TPOOL_NO_DESCRIPTOR + 1; one++) {
        cr_assert_str_not_empty(tpool_strerror(one));
        for (tpool_status other = TPOOL_OK; other < one; other++)
            cr_assert_str_neq(tpool_strerror(one), tpool_strerror(other));
    }
    cr_assert_str_not_empty(tpool_strerror((tpool_status)-1));
}

Test(config, the_library_and_the_header_agree_on_the_version)
{
    cr_assert_str_eq(tpool_version(), TPOOL_VERSION);
}
