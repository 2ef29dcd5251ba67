/* The driver gives each row to one runner process per pool, takes turns between them, and judges
 * the medians. */
#ifndef BENCH_DRIVER_H
#define BENCH_DRIVER_H

#include "support/measure.h"

#include <stdio.h>
#include <sys/types.h>

/* ---- pools.c ---- */

enum pool_id {
    LIBTPOOL,
    LIBTPOOL_SHARED,
    LIBTPOOL_PLAIN, /* the row without its variant */
    LIBTPOOL_SMALL, /* the row with a thousand where it has more */
    IDEAL,
    TEXTBOOK,
    GLIB,
    LIBUV,
    TBB,
    ASIO,
    TPE_LINKED,
    TPE_ARRAY,
    FORK_JOIN,
    JBOSS,
    SCHEDULED,
    POOLS
};

/* Sets of pools, and of metrics, are bit masks. */
#define BIT(number) (1u << (number))
#define FIRST_PEER GLIB

extern const struct pool {
    const char *name;
    const char *runner;   /* the file beside the driver */
    const char *packages; /* from Debian, to build the runner */
    const char *java_class;
} pools[POOLS];

/* ---- rows.c ---- */

#define MAX_TARGETS 4

/* For each of the metrics, libtpool is at least value times better than the best of the rivals.
 * With no rivals, value is a ceiling. */
struct target {
    unsigned metrics, rivals;
    double value;
};

struct row {
    const char *name; /* the table adds /PRODUCERSxWORKERS */
    const char *workload, *variant;
    unsigned producers, workers;
    unsigned pools;
    size_t queue, size;
    int64_t work;    /* in each task */
    size_t count;    /* operations in a sample; 0: as many as fill the sample time */
    unsigned length; /* of a sample, in sample times */
    bool once;       /* one sample from a fresh process */
    bool one_cpu;
    struct target targets[MAX_TARGETS];
};

/* Every row, with its defaults filled in. */
struct row *all_rows(size_t *count);

/* ---- process.c ---- */

struct process {
    const char *name;
    pid_t pid;
    FILE *requests, *replies;
};

/* Runners are looked for in the folder of the running program. */
bool runner_exists(enum pool_id pool);
struct process process_start(enum pool_id pool, const struct row *row, uint64_t steps);
void process_sample(struct process *process, size_t count, double *result);
void process_stop(struct process *process);

/* ---- probe.c ---- */

/* Some virtual machines move their CPUs nearer and farther within seconds, and a hand-off costs
 * several times more when they are far apart. */
enum mode {
    MODE_NEAR,
    MODE_FAR,
    MODE_ANY /* of a sample: it changed; of a row: no one mode had enough samples */
};

extern const char *const mode_names[MODE_ANY + 1];

enum mode probe_mode(void);
double steps_per_nanosecond(void);

/* ---- sampling.c ---- */

struct plan {
    unsigned repeats;
    int64_t sample_time;
    enum mode mode; /* MODE_ANY: whichever each row meets most */
    double steps_per_nanosecond;
};

struct outcome {
    enum mode mode;
    unsigned samples[POOLS];
    double median[POOLS][METRICS]; /* NAN where not measured */
};

struct outcome measure_row(const struct row *row, struct plan plan);

/* ---- report.c ---- */

/* csv may be NULL. */
void report_begin(FILE *csv);
void report_row(const char *name, const struct row *row, const struct outcome *outcome);
void report_end(void);

#endif
