/* The library leaves the rest of the process alone. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/background.h"
#include "support/process.h"

SUITE(guest);

static void run_abandon(void *output)
{
    dup2(fileno(output), STDOUT_FILENO);
    dup2(fileno(output), STDERR_FILENO);
    execl(ABANDON_PROGRAM, ABANDON_PROGRAM, (char *)NULL);
    FAIL_TEST("cannot run %s", ABANDON_PROGRAM);
}

Test(guest, p23_nothing_is_printed_and_exit_does_not_wait_for_stuck_workers)
{
    FILE *output = tmpfile();
    ASSERT_THAT(output != NULL);
    finish_child(start_child(run_abandon, output));
    ASSERT_EQ(lseek(fileno(output), 0, SEEK_END), 0);
    fclose(output);
}

static counter exit_hooks;

int __real_atexit(void (*hook)(void)), __wrap_atexit(void (*hook)(void));

int __wrap_atexit(void (*hook)(void))
{
    counter_add(&exit_hooks, 1);
    return __real_atexit(hook);
}

static void (*handler_of(int number))(int)
{
    struct sigaction action = {0};
    sigaction(number, NULL, &action);
    return action.sa_handler;
}

Test(guest, p23_no_signal_handler_or_exit_hook_is_installed)
{
    void (*handlers[NSIG])(int);
    for (int number = 1; number < NSIG; number++)
        handlers[number] = handler_of(number);
    long hooks = counter_get(&exit_hooks);

    tpool *pool = NEW_POOL(.max_threads = 2, .shed = true);
    probe timer = {.timer.delay = 1};
    ASSERT_OK(schedule(pool, &timer));
    ASSERT_ENDS(&timer, TPOOL_OK);
    for (int number = 1; number < NSIG; number++)
        ASSERT_THAT(handler_of(number) == handlers[number]);
    ASSERT_EQ(counter_get(&exit_hooks), hooks);
    tpool_free(pool);
}

Test(guest, p23_a_wedged_pool_does_not_affect_another)
{
    gate held = {0}, in_done = {0};
    tpool *wedged = HELD_POOL(&held, .max_threads = 1, .queue_capacity = 1);
    probe expiring = {.task.expire_after = 1, .hold_done = &in_done};
    ASSERT_OK(submit(wedged, &expiring));
    gate_await(&in_done, 1);

    tpool *pool = NEW_POOL(.max_threads = 1);
    probe timer = {.timer.delay = 1};
    ASSERT_OK(schedule(pool, &timer));
    ASSERT_ENDS(&timer, TPOOL_OK);
    ASSERT_EQ(stats_of(pool).accepted, 1);
    tpool_free(pool);

    gate_open(&in_done);
    open_and_free(&held, wedged);
    ASSERT_ENDS(&expiring, TPOOL_EXPIRED);
}

/* ISO C has no cast from dlsym's result to a function pointer. */
#define LOAD(library, function)                                                                    \
    __typeof__(&(function)) loaded_##function;                                                     \
    load(library, #function, &loaded_##function)

static void load(void *library, const char *name, void *function)
{
    void *symbol = dlsym(library, name);
    ASSERT_THAT(symbol != NULL);
    memcpy(function, &symbol, sizeof symbol);
}

/* On a thread of its own, so that any thread-local destructor would run after the unloading. */
static tpool_status load_use_and_unload(void *unused)
{
    (void)unused;
    void *library = dlopen(SHARED_LIBRARY, RTLD_NOW);
    if (!library)
        FAIL_TEST("%s", dlerror());
    LOAD(library, tpool_new_sized);
    LOAD(library, tpool_schedule_sized);
    LOAD(library, tpool_free);

    tpool *pool;
    counter ran = {0};
    tpool_config config = {.max_threads = 3, .keep_alive = 1};
    tpool_task task = {.run = count_task, .arg = &ran};
    tpool_timer timer = {.period = TPOOL_US(100)};
    ASSERT_OK(loaded_tpool_new_sized(&config, sizeof config, sizeof config.factory, &pool));
    for (int i = 0; i < 3; i++)
        ASSERT_OK(
            loaded_tpool_schedule_sized(pool, &task, sizeof task, &timer, sizeof timer, NULL));
    ASSERT_THAT(counter_reaches(&ran, 10));
    loaded_tpool_free(pool);
    ASSERT_EQ(dlclose(library), 0);
    return TPOOL_OK;
}

static void do_nothing(void *unused)
{
    (void)unused;
}

Test(guest, p23_dlclose_after_free_leaves_no_thread_or_fork_handler_behind)
{
    for (int i = 0; i < 5; i++) {
        background user;
        start_call(&user, load_use_and_unload, NULL);
        finish_call(&user);
        finish_child(start_child(do_nothing, NULL));
    }
    EVENTUALLY(threads_named("tpool").count == 0);
}
