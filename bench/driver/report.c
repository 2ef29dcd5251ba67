/* The table on standard output, the same figures as CSV, and the verdict on each target. */
#include "driver/driver.h"

#include <math.h>
#include <stdlib.h>

static const char *const metric_names[METRICS] = {"wall", "cpu", "p50", "p99", "bytes"};

enum verdict {
    MET,
    MET_SO_FAR,
    MISSED,
    UNTESTED,
    VERDICTS
};

static const char *const verdict_names[VERDICTS] = {"met", "met so far", "MISSED", "untested"};

static FILE *csv;
static unsigned verdicts[VERDICTS];
static FILE *misses;
static char *misses_text;
static size_t misses_size;

void report_begin(FILE *csv_file)
{
    csv = csv_file;
    misses = open_memstream(&misses_text, &misses_size);
    REQUIRE(misses, "no memory");
    printf("%-30s %-5s %-14s", "row/producers x workers", "mode", "pool");
    for (int metric = 0; metric < METRICS; metric++)
        printf(" %9s", metric_names[metric]);
    putchar('\n');
    if (csv)
        fputs("row,mode,metric,pool,value,samples,target,verdict\n", csv);
}

static void print_figure(enum metric metric, double value)
{
    if (metric == BYTES) {
        printf(" %7.1f B", value);
        return;
    }
    const char *unit = value < 1e3 ? "ns" : value < 1e6 ? "us" : "ms";
    value /= value < 1e3 ? 1 : value < 1e6 ? 1e3 : 1e6;
    printf(" %6.*f %s", value < 10 ? 2 : value < 100 ? 1 : 0, value, unit);
}

static void report_pool(const char *name, const struct outcome *outcome, enum pool_id pool)
{
    int blanks = 0;
    for (enum metric metric = 0; metric < METRICS; metric++) {
        double value = outcome->median[pool][metric];
        if (isnan(value)) {
            blanks += 10;
            continue;
        }
        printf("%*s", blanks, "");
        blanks = 0;
        print_figure(metric, value);
        if (csv)
            fprintf(csv, "%s,%s,%s,%s,%.2f,%u,,\n", name, mode_names[outcome->mode],
                    metric_names[metric], pools[pool].name, value, outcome->samples[pool]);
    }
    putchar('\n');
}

/* The best of the rivals that ran, or the first if none did. */
static enum pool_id best_rival(unsigned rivals, const struct outcome *outcome, enum metric metric)
{
    enum pool_id best = POOLS;
    for (enum pool_id pool = 0; pool < POOLS; pool++) {
        if (!(rivals & BIT(pool)))
            continue;
        if (best == POOLS || (outcome->samples[pool] &&
                              !(outcome->median[best][metric] <= outcome->median[pool][metric])))
            best = pool;
    }
    return best;
}

static void judge(const char *name, const struct row *row, const struct outcome *outcome,
                  const struct target *target, enum metric metric)
{
    double value = outcome->median[LIBTPOOL][metric];
    bool met = value <= target->value;
    const char *rival = "";
    char text[128];
    snprintf(text, sizeof text, "%.1f, target at most %.0f", value, target->value);
    if (target->rivals) {
        enum pool_id best = best_rival(target->rivals, outcome, metric);
        rival = pools[best].name;
        value = outcome->median[best][metric] / value;
        met = value >= target->value;
        if (isnan(value))
            snprintf(text, sizeof text, "target %.3gx %s", target->value, rival);
        else
            snprintf(text, sizeof text, "%.3gx %s, target %.3gx", value, rival, target->value);
    }
    enum verdict verdict = isnan(value)                   ? UNTESTED
                           : !met                         ? MISSED
                           : target->rivals & ~row->pools ? MET_SO_FAR
                                                          : MET;
    verdicts[verdict]++;
    printf("    %-10s %-5s %s\n", verdict_names[verdict], metric_names[metric], text);
    if (verdict == MISSED)
        fprintf(misses, "    %-30s %-5s %-5s %s\n", name, mode_names[outcome->mode],
                metric_names[metric], text);
    if (csv)
        fprintf(csv, "%s,%s,%s,%s,%.3f,,%.3g,%s\n", name, mode_names[outcome->mode],
                metric_names[metric], rival, value, target->value, verdict_names[verdict]);
}

void report_row(const char *name, const struct row *row, const struct outcome *outcome)
{
    const char *label = name, *mode = mode_names[outcome->mode];
    for (enum pool_id pool = 0; pool < POOLS; pool++) {
        if (!outcome->samples[pool])
            continue;
        printf("%-30s %-5s %-14s", label, mode, pools[pool].name);
        report_pool(name, outcome, pool);
        label = mode = "";
    }
    for (const struct target *target = row->targets; target < row->targets + MAX_TARGETS; target++)
        for (enum metric metric = 0; metric < METRICS; metric++)
            if (target->metrics & BIT(metric))
                judge(name, row, outcome, target, metric);
    fflush(stdout);
}

void report_end(void)
{
    fclose(misses);
    printf("\nTargets: %u met, %u met so far (some of their peers did not run), %u untested, "
           "%u missed\n%s",
           verdicts[MET], verdicts[MET_SO_FAR], verdicts[UNTESTED], verdicts[MISSED], misses_text);
    free(misses_text);
}
