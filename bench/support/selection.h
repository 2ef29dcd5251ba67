/* The command-line options that the benchmark programs share. Bad input exits with a message. */
#ifndef BENCH_SELECTION_H
#define BENCH_SELECTION_H

#include <stdbool.h>
#include <stdio.h>

/* pattern is an extended regular expression. NULL matches everything. */
bool matches(const char *pattern, const char *name);

/* A NULL path gives NULL, which csv_close ignores. */
FILE *csv_open(const char *path);
void csv_close(FILE *csv);

#endif
