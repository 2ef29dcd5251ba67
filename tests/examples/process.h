/* Runs programs for end-to-end tests. A call that cannot do its job fails the test, so make them
 * on the test's thread. The kernel kills a program when its test ends, however it ends; a program
 * that forks helpers of its own must be told not to. */
#ifndef TESTS_EXAMPLES_PROCESS_H
#define TESTS_EXAMPLES_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "support/gate.h"

/* What a program has written to one stream. It goes to a file, so the program never blocks. */
struct capture {
    int fd;
    char *text; /* as of the last call that looked; always ends in a NUL */
    size_t size;
};

/* It lasts until the test ends, and needs no freeing. */
struct process {
    const char *name;
    pid_t pid;
    unsigned port; /* set by process_await_listening */
    bool ended;
    int status; /* once ended: the exit status, or 128 plus the signal that killed it */
    struct capture out, err;
    struct process *next;
};

struct launch {
    /* argv[0] is looked for in the build directory, then on PATH, then in /usr/sbin. */
    const char *const *argv;
    const char *input;         /* standard input; NULL: empty */
    size_t input_size;         /* 0: the length of input */
    unsigned descriptor_limit; /* soft and hard; 0: inherited */
    /* Such as a terminal, in place of the capture. */
    const char *stdout_path, *stderr_path;
};

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* START("fanout", "-") returns at once, RUN once the program has ended, and SERVE once it is
 * listening. Pass "--port", "0" to a server. */
#define START(...) process_start(&(struct launch){.argv = ARGV(__VA_ARGS__)})
#define RUN(...) process_finish(START(__VA_ARGS__))
#define SERVE(...) process_await_listening(START(__VA_ARGS__))

/* Skips the test without this tool or optional example, or fails it in CI. */
#define NEED_PROGRAM(name) SKIP_WITHOUT(program_exists(name), name)
bool program_exists(const char *name);

struct process *process_start(const struct launch *launch);

/* Waits for "listening on HOST:PORT" and sets port. Returns its argument. */
struct process *process_await_listening(struct process *process);

/* Waits until text has appeared on standard output or standard error. */
void process_await_text(struct process *process, const char *text);

/* Never waits. It brings out and err up to date. */
bool process_running(struct process *process);

/* Waits for the end, and fails the test on a sanitizer's report. Returns its argument. */
struct process *process_finish(struct process *process);

void process_signal(struct process *process, int signal_number);

/* Signals, finishes and returns the status. */
int process_stop(struct process *process, int signal_number);

/* Of a running program. */
int64_t process_cpu_time(const struct process *process);
size_t process_thread_count(const struct process *process);
size_t process_descriptor_count(const struct process *process);

/* Each shows what the program wrote when it fails. */
#define ASSERT_EXIT(process, expected) assert_exit((process), (expected), __FILE__, __LINE__)
#define ASSERT_CONTAINS(text, part) assert_contains((text), (part), __FILE__, __LINE__)
void assert_exit(struct process *process, int expected, const char *file, int line);
void assert_contains(const char *text, const char *part, const char *file, int line);

size_t count_occurrences(const char *text, const char *part);

/* A number as an argument, valid to the end of the enclosing block. */
#define DECIMAL(number) format_decimal((char[24]){0}, (number))
const char *format_decimal(char buffer[static 24], uint64_t number);

#endif
