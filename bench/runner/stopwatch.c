#include "runner/runner.h"

/* The kernel adds a thread's CPU time to the process's when the thread stops running, so let the
 * workers park before reading it. That also charges a pool for spinning after its last task. */
#define SETTLE_TIME 200000

struct stopwatch stopwatch_start(void)
{
    sleep_for(SETTLE_TIME);
    int64_t cpu = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
    return (struct stopwatch){.wall = clock_now(), .cpu = cpu};
}

void stopwatch_stop(struct stopwatch start, size_t operations, double *result)
{
    result[WALL] = (double)(clock_now() - start.wall) / (double)operations;
    result[CPU] = (double)(stopwatch_start().cpu - start.cpu) / (double)operations;
}
