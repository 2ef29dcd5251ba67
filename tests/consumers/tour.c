/* A C99 program that uses each feature that depends on the C library, the kernel or the CPU. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

static int square(void *arg)
{
    int *number = arg;
    *number *= *number;
    return 0;
}

static int sleep_until_stopped(void *arg)
{
    (void)arg;
    return tpool_sleep(TPOOL_FOREVER) == TPOOL_CANCELLED ? 0 : 1;
}

/* musl gives a thread 128 KiB unless it is asked for more. */
static int use_a_deep_stack(void *arg)
{
    volatile char frame[2 * 1024 * 1024];
    (void)arg;
    for (size_t i = 0; i < sizeof frame; i += 1024)
        frame[i] = 0;
    return frame[0];
}

static int check_signal_mask(void *arg)
{
    sigset_t mask;
    (void)arg;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
    return sigismember(&mask, SIGTERM) && !sigismember(&mask, SIGSEGV) ? 0 : 1;
}

static tpool_duration now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return TPOOL_SEC(time.tv_sec) + time.tv_nsec;
}

static tpool_future *start(tpool *pool, tpool_task task)
{
    tpool_future *future;
    CHECK_OK(tpool_submit(pool, &task, &future));
    return future;
}

static void threads(tpool *pool)
{
    CHECK(tpool_usable_cpus() >= 1);
    CHECK_OK(finish(start(pool, (tpool_task){.run = use_a_deep_stack})));
    CHECK_OK(finish(start(pool, (tpool_task){.run = check_signal_mask})));
}

static void timers(tpool *pool)
{
    int number = 7;
    tpool_task task = {.run = square, .arg = &number};
    tpool_timer timer = {.delay = TPOOL_MS(20)};
    tpool_future *future;
    tpool_duration began = now();
    CHECK_OK(tpool_schedule(pool, &task, &timer, &future));
    CHECK_OK(finish(future));
    CHECK(number == 49 && now() - began >= timer.delay);
}

static void group_descriptor(tpool *pool)
{
    tpool_group *group;
    struct pollfd watched = {.events = POLLIN};
    CHECK_OK(tpool_group_new_with(&(tpool_group_config){.keep_results = true}, &group));
    CHECK_OK(tpool_group_fd(group, &watched.fd));
    CHECK(poll(&watched, 1, 0) == 0);

    int number = 3;
    tpool_result result;
    CHECK_OK(
        tpool_submit(pool, &(tpool_task){.run = square, .arg = &number, .group = group}, NULL));
    CHECK(poll(&watched, 1, -1) == 1);
    CHECK_OK(tpool_group_next(group, 0, &result));
    CHECK(result.arg == &number && number == 9);
    CHECK(poll(&watched, 1, 0) == 0);
    tpool_group_free(group);
}

static void forked_child(tpool *pool)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(tpool_execute(pool, sleep_until_stopped, NULL) == TPOOL_CLOSED ? 0 : 1);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void overload_and_stop(tpool *pool)
{
    tpool_task stuck = {.run = sleep_until_stopped};
    tpool_future *first = start(pool, stuck);
    CHECK_OK(tpool_submit(pool, &stuck, NULL));

    tpool_task hurried = {.run = sleep_until_stopped, .expire_after = TPOOL_MS(5)};
    CHECK(finish(start(pool, hurried)) == TPOOL_EXPIRED);

    tpool_future *queued = start(pool, stuck);
    CHECK(tpool_submit(pool, &stuck, NULL) == TPOOL_FULL);
    CHECK(tpool_submit_with(pool, &stuck, TPOOL_REJECT_BLOCK, TPOOL_MS(5), NULL) == TPOOL_TIMEOUT);
    CHECK(tpool_future_wait(first, TPOOL_MS(5), NULL) == TPOOL_TIMEOUT);

    CHECK(tpool_shutdown_within(pool, TPOOL_MS(5), TPOOL_FOREVER) == TPOOL_CANCELLED);
    CHECK(finish(queued) == TPOOL_CANCELLED);
    tpool_future_free(first);
}

static void statistics(tpool *pool)
{
    tpool_stats stats;
    tpool_get_stats(pool, &stats);
    CHECK(stats.accepted == stats.completed + stats.dropped);
    CHECK(stats.rejected == 2 && stats.expired == 1 && stats.failed == 0);

    char *text;
    CHECK_OK(tpool_metrics_text(&pool, 1, &text));
    CHECK(strstr(text, "pool=\"tour\"") != NULL);
    free(text);
}

int main(void)
{
    CHECK(strcmp(tpool_version(), TPOOL_VERSION) == 0);

    tpool_config config = {.core_threads = 2, .queue_capacity = 1, .factory.name = "tour"};
    tpool *pool;
    CHECK_OK(tpool_new(&config, &pool));
    threads(pool);
    timers(pool);
    group_descriptor(pool);
    forked_child(pool);
    overload_and_stop(pool);
    statistics(pool);
    tpool_free(pool);
    return 0;
}
