// oneTBB, with no bound. A task that must run on another thread is enqueued in an arena. A fan-out
// uses task_group, in which the caller takes the place of one worker.
extern "C" {
#include "runner/runner.h"
}

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

namespace
{

task_fn task;
int workers;

// Kept for the life of the process, as oneTBB's threads are.
tbb::task_arena &arena(unsigned places_for_callers)
{
    static tbb::global_control limit(tbb::global_control::max_allowed_parallelism,
                                     static_cast<size_t>(workers) + 1 - places_for_callers);
    static tbb::task_arena the_arena(workers, places_for_callers);
    return the_arena;
}

bool submit(void *arg)
{
    arena(0).enqueue([arg] { task(arg); });
    return true;
}

submit_fn open_pool(const job *job, task_fn run)
{
    task = run;
    workers = static_cast<int>(job->workers);
    return submit;
}

void fan_out(size_t first, size_t count)
{
    arena(1).execute([=] {
        tbb::task_group group;
        for (size_t i = first; i < first + count; i++)
            group.run([i] { task(task_arg(i)); });
        group.wait();
    });
}

} // namespace

const struct adapter adapter = {.open = open_pool, .close = [] {}, .fan_out = fan_out};
