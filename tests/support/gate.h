/* Ways for a test to hold threads still and to wait for them, instead of sleeping and hoping.
 *
 * Counters and gates start as zeros and need no clean-up. They order memory like a mutex. */
#ifndef TESTS_SUPPORT_GATE_H
#define TESTS_SUPPORT_GATE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "check.h"
#include "suite.h"

/* How long a test waits for what must happen. Only a failing test waits that long, provided that a
 * big job is awaited a step at a time. */
#define PATIENCE (INT64_C(20) * 1000 * 1000 * 1000)

/* Nanoseconds on the monotonic clock. */
int64_t now(void);
/* Sleeps for at least that many nanoseconds. */
void nap(int64_t duration);

/* Polls until a condition holds, and fails the test if it never does. */
#define EVENTUALLY(condition)                                                                      \
    do {                                                                                           \
        int64_t give_up_ = now() + PATIENCE;                                                       \
        while (!(condition))                                                                       \
            poll_again(give_up_, #condition, __FILE__, __LINE__);                                  \
    } while (0)
void poll_again(int64_t give_up, const char *condition, const char *file, int line);

typedef struct {
    atomic_long value;
} counter;

/* Returns the new value. */
long counter_add(counter *count, long amount);
long counter_get(counter *count);
/* Waits for the count to reach a value; false once PATIENCE runs out. */
bool counter_reaches(counter *count, long value);

typedef struct {
    counter arrived;
    counter opened;
} gate;

/* Counts the calling thread as arrived and holds it until the gate is open. */
void gate_pass(gate *barrier);
void gate_open(gate *barrier);
/* Fails the test unless that many threads arrive. */
void gate_await(gate *barrier, long arrivals);

/* Task bodies. Their argument is a gate to pass, a counter to add 1 to, or unused. */
int gate_task(void *barrier);
int count_task(void *count);
int empty_task(void *unused);

#endif
