#include "check.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "suite.h"

static pid_t test_process;
static pthread_t test_thread;

/* Criterion starts a fresh program for each test, and runs the test on its first thread. */
__attribute__((constructor)) static void note_test_thread(void)
{
    test_process = getpid();
    test_thread = pthread_self();
}

void fail_test(const char *file, int line, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    if (getpid() == test_process && pthread_equal(pthread_self(), test_thread))
        cr_assert_fail("%s:%d: %s", file, line, message);
    fprintf(stderr, "%s:%d: %s\n", file, line, message);
    abort();
}

void assert_relation(int64_t actual, char relation, int64_t bound, const char *expression,
                     const char *file, int line)
{
    if (actual != bound && relation != (actual < bound ? '<' : '>'))
        fail_test(file, line, "%s is %" PRId64 ", expected %c= %" PRId64, expression, actual,
                  relation, bound);
}
