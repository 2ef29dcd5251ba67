/* What Linux knows about the test's own process, and forked children. */
#ifndef TESTS_SUPPORT_PROCESS_H
#define TESTS_SUPPORT_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

long own_thread_id(void);
/* Whether a thread is in one unbroken sleep for a few milliseconds. */
bool stays_asleep(long thread_id);

typedef struct {
    int count;
    int asleep;
    long switches; /* times that any of them left a CPU */
} thread_census;

/* Counts the threads whose names start with prefix. */
thread_census threads_named(const char *prefix);

/* For threads started in a child: larger than any stack that it inherits. ThreadSanitizer takes a
 * thread that reuses one of those for the parent's thread, and aborts. */
#define CHILD_STACK_SIZE ((size_t)40 * 1024 * 1024)

/* The child exits with 0 when body returns. */
pid_t start_child(void (*body)(void *arg), void *arg);
/* Fails the test unless the child exits with 0. */
void finish_child(pid_t child);

#endif
