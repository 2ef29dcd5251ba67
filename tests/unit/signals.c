/* The signal masks of a pool's threads. */
#include <signal.h>

#include "support/probe.h"

SUITE(signals);

static void read_mask(probe *self)
{
    ASSERT_EQ(pthread_sigmask(SIG_BLOCK, NULL, self->context), 0);
}

/* Reads the masks of a worker and of the timer thread. */
static void read_masks(tpool *pool, sigset_t masks[2])
{
    run_in(pool, read_mask, &masks[0]);
    probe expiring = {.task.expire_after = 1, .in_done = read_mask, .context = &masks[1]};
    tpool_pause(pool);
    ASSERT_OK(submit(pool, &expiring));
    ASSERT_ENDS(&expiring, TPOOL_EXPIRED);
    tpool_free(pool);
}

static int plain_spawn(pthread_t *thread, void *(*start)(void *), void *arg, void *context)
{
    (void)context;
    return pthread_create(thread, NULL, start, arg);
}

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

Test(signals, p24_threads_block_all_but_faults_and_sigprof_and_the_caller_is_untouched)
{
    static const int blocked[] = {SIGINT,  SIGTERM, SIGHUP,  SIGPIPE, SIGCHLD,
                                  SIGALRM, SIGUSR1, SIGUSR2, SIGQUIT, SIGWINCH};
    static const int open[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF};
    sigset_t own = only(SIGPROF), masks[4];
    ASSERT_EQ(pthread_sigmask(SIG_SETMASK, &own, NULL), 0);
    read_masks(NEW_POOL(.max_threads = 1), &masks[0]);
    read_masks(NEW_POOL(.max_threads = 1, .factory.spawn = plain_spawn), &masks[2]);

    ASSERT_EQ(pthread_sigmask(SIG_BLOCK, NULL, &own), 0);
    for (int number = 1; number <= SIGRTMAX; number++)
        ASSERT_EQ(sigismember(&own, number) == 1, number == SIGPROF);
    for (size_t thread = 0; thread < COUNT_OF(masks); thread++) {
        ASSERT_THAT(sigismember(&masks[thread], SIGRTMIN));
        for (size_t i = 0; i < COUNT_OF(blocked); i++)
            ASSERT_THAT(sigismember(&masks[thread], blocked[i]));
        for (size_t i = 0; i < COUNT_OF(open); i++)
            ASSERT_THAT(!sigismember(&masks[thread], open[i]));
    }
}

Test(signals, p24_the_factory_can_set_the_mask)
{
    sigset_t wanted = only(SIGUSR2), masks[2];
    read_masks(NEW_POOL(.max_threads = 1, .factory.signal_mask = &wanted), masks);
    for (size_t thread = 0; thread < COUNT_OF(masks); thread++) {
        ASSERT_THAT(sigismember(&masks[thread], SIGUSR2));
        ASSERT_THAT(!sigismember(&masks[thread], SIGTERM));
    }
}
