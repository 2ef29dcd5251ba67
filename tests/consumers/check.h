/* Assertions for programs that are built where there is no test framework. */
#ifndef CONSUMERS_CHECK_H
#define CONSUMERS_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <tpool.h>

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define CHECK_OK(call) CHECK((call) == TPOOL_OK)

static inline void check(bool holds, const char *condition, const char *file, int line)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
        abort();
    }
}

/* Waits for a task, frees its future and returns its outcome. */
static inline tpool_status finish(tpool_future *future)
{
    tpool_status outcome = tpool_future_wait(future, TPOOL_FOREVER, NULL);
    tpool_future_free(future);
    return outcome;
}

#endif
