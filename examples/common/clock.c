#include "common/clock.h"

#include <limits.h>
#include <time.h>

int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t clock_after(int64_t duration)
{
    int64_t now = clock_now();
    return duration > NO_DEADLINE - now ? NO_DEADLINE : now + duration;
}

int clock_poll_timeout(int64_t deadline)
{
    if (deadline == NO_DEADLINE)
        return -1;
    int64_t now = clock_now();
    if (deadline <= now)
        return 0;
    int64_t milliseconds = (deadline - now - 1) / MILLISECOND + 1;
    return milliseconds > INT_MAX ? INT_MAX : (int)milliseconds;
}

double clock_seconds_since(int64_t start)
{
    return (double)(clock_now() - start) / (double)SECOND;
}
