/* Messages on standard error, as "program: message". Lines from several threads do not mix. */
#ifndef COMMON_LOG_H
#define COMMON_LOG_H

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define PRINTF_LIKE(format_index, first_index)                                                     \
    __attribute__((format(printf, format_index, first_index)))

/* options_parse calls this. The name is not copied. */
void log_set_program(const char *name);
const char *log_program(void);

void log_line(const char *format, ...) PRINTF_LIKE(1, 2);
void log_vline(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* Logs and exits with status 1. */
_Noreturn void log_fatal(const char *format, ...) PRINTF_LIKE(1, 2);

/* Keeps a repeated message to a rate. It starts as all zeros, and threads may share it. */
struct log_limit {
    _Atomic int64_t quiet_until;
};

/* True at the first call, and then at most once in each interval. */
bool log_limit_allows(struct log_limit *limit, int64_t interval);

#endif
