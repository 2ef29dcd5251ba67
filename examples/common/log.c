#include "common/log.h"

#include "common/clock.h"

#include <stdio.h>
#include <stdlib.h>

static const char *program = "example";

void log_set_program(const char *name)
{
    program = name;
}

const char *log_program(void)
{
    return program;
}

void log_vline(const char *format, va_list arguments)
{
    flockfile(stderr);
    fprintf(stderr, "%s: ", program);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void log_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_vline(format, arguments);
    va_end(arguments);
}

void log_fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_vline(format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

bool log_limit_allows(struct log_limit *limit, int64_t interval)
{
    int64_t quiet_until = atomic_load(&limit->quiet_until);
    return clock_now() >= quiet_until &&
           atomic_compare_exchange_strong(&limit->quiet_until, &quiet_until, clock_after(interval));
}
