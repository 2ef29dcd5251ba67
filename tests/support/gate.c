#include "gate.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

#define SECOND INT64_C(1000000000)

/* One lock and condition serve all counters, which is why those need no set-up. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_int waiters;

/* The threads that held the lock or waited are not in a forked child. */
static void forget_waiters(void)
{
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&changed, NULL);
    atomic_store(&waiters, 0);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_waiters);
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static struct timespec to_timespec(int64_t time)
{
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

int64_t now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

void nap(int64_t duration)
{
    struct timespec left = to_timespec(duration);
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

void poll_again(int64_t give_up, const char *condition, const char *file, int line)
{
    if (now() > give_up)
        fail_test(file, line, "never became true: %s", condition);
    nap(SECOND / 5000);
}

long counter_add(counter *count, long amount)
{
    long value = atomic_fetch_add(&count->value, amount) + amount;
    if (atomic_load(&waiters) > 0) {
        pthread_mutex_lock(&lock);
        pthread_cond_broadcast(&changed);
        pthread_mutex_unlock(&lock);
    }
    return value;
}

long counter_get(counter *count)
{
    return atomic_load(&count->value);
}

bool counter_reaches(counter *count, long value)
{
    struct timespec give_up = to_timespec(read_clock(CLOCK_REALTIME) + PATIENCE);
    pthread_mutex_lock(&lock);
    atomic_fetch_add(&waiters, 1);
    int error = 0;
    while (counter_get(count) < value && error == 0)
        error = pthread_cond_timedwait(&changed, &lock, &give_up);
    atomic_fetch_sub(&waiters, 1);
    pthread_mutex_unlock(&lock);
    return error == 0;
}

void gate_pass(gate *barrier)
{
    counter_add(&barrier->arrived, 1);
    /* Giving up would free a worker, and could make a failing test pass. */
    while (!counter_reaches(&barrier->opened, 1))
        continue;
}

void gate_open(gate *barrier)
{
    counter_add(&barrier->opened, 1);
}

void gate_await(gate *barrier, long arrivals)
{
    if (!counter_reaches(&barrier->arrived, arrivals))
        FAIL_TEST("%ld of %ld threads reached the gate", counter_get(&barrier->arrived), arrivals);
}

int gate_task(void *barrier)
{
    gate_pass(barrier);
    return 0;
}

int count_task(void *count)
{
    counter_add(count, 1);
    return 0;
}

int empty_task(void *unused)
{
    (void)unused;
    return 0;
}
