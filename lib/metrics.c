/* Statistics in the Prometheus text format. Numbers are written as integers, whatever the locale.
 */
#include "platform/platform.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum value {
    THREADS,
    PEAK_THREADS,
    MAX_THREADS,
    QUEUED,
    PEAK_QUEUED,
    ACTIVE,
    TIMERS,
    BLOCKED,
    ACCEPTED,
    REJECTED,
    SUCCEEDED,
    FAILED,
    CANCELLED,
    DISCARDED,
    EXPIRED,
    SHED,
    /* Durations, for pools that time their tasks. */
    OLDEST_WAIT,
    WAIT_P50,
    WAIT_P90,
    WAIT_P99,
    RUN_P50,
    RUN_P90,
    RUN_P99,
    VALUES
};

/* One with no name continues the family above it. */
static const struct metric {
    const char *name, *type, *help, *labels;
} metrics[VALUES] = {
    [THREADS] = {"threads", "gauge", "Worker threads.", ""},
    [PEAK_THREADS] = {"peak_threads", "gauge", "Most worker threads at once.", ""},
    [MAX_THREADS] = {"max_threads", "gauge", "Limit on worker threads.", ""},
    [QUEUED] = {"queued_tasks", "gauge", "Tasks waiting to start.", ""},
    [PEAK_QUEUED] = {"peak_queued_tasks", "gauge", "Most tasks waiting at once.", ""},
    [ACTIVE] = {"active_tasks", "gauge", "Tasks running.", ""},
    [TIMERS] = {"pending_timers", "gauge", "Timers waiting for their time or for room.", ""},
    [BLOCKED] = {"blocked_submitters", "gauge", "Threads waiting for room.", ""},
    [ACCEPTED] = {"accepted_total", "counter", "Tasks accepted.", ""},
    [REJECTED] = {"rejected_total", "counter", "Tasks and timers refused.", ""},
    [SUCCEEDED] = {"ended_total", "counter", "Accepted tasks that ended.", ",outcome=\"ok\""},
    [FAILED] = {.labels = ",outcome=\"failed\""},
    [CANCELLED] = {.labels = ",outcome=\"cancelled\""},
    [DISCARDED] = {.labels = ",outcome=\"discarded\""},
    [EXPIRED] = {.labels = ",outcome=\"expired\""},
    [SHED] = {.labels = ",outcome=\"shed\""},
    [OLDEST_WAIT] = {"oldest_wait_seconds", "gauge", "Age of the oldest waiting task.", ""},
    [WAIT_P50] = {"wait_seconds", "summary", "Time in the queue.", ",quantile=\"0.5\""},
    [WAIT_P90] = {.labels = ",quantile=\"0.9\""},
    [WAIT_P99] = {.labels = ",quantile=\"0.99\""},
    [RUN_P50] = {"run_seconds", "summary", "Time running.", ",quantile=\"0.5\""},
    [RUN_P90] = {.labels = ",quantile=\"0.9\""},
    [RUN_P99] = {.labels = ",quantile=\"0.99\""},
};

struct sample {
    char *name; /* escaped */
    bool shares_name, timed;
    uint64_t values[VALUES];
};

/* The length of the well-formed UTF-8 character at the start of text, or 0. */
static size_t character_length(const unsigned char *text)
{
    if (text[0] < 0x80)
        return 1;
    size_t length = text[0] < 0xE0 ? 2 : text[0] < 0xF0 ? 3 : 4;
    uint32_t code = text[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3FU);
    }
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    bool valid = text[0] >= 0xC0 && text[0] < 0xF8 && code >= least[length] && code <= 0x10FFFF &&
                 (code < 0xD800 || code > 0xDFFF);
    return valid ? length : 0;
}

static char *escape_label(const char *text)
{
    static const char replacement[] = "\xEF\xBF\xBD";
    char *escaped = tpool__alloc(strlen(text) * strlen(replacement) + 1);
    if (!escaped)
        return NULL;
    char *end = escaped;
    while (*text) {
        size_t length = character_length((const unsigned char *)text);
        if (*text == '\\' || *text == '"' || *text == '\n')
            *end++ = '\\';
        const char *bytes = length == 0 ? replacement : *text == '\n' ? "n" : text;
        end = stpncpy(end, bytes, length ? length : strlen(replacement));
        text += length ? length : 1;
    }
    *end = '\0';
    return escaped;
}

static bool take_sample(tpool *pool, struct sample *sample)
{
    tpool_config config;
    tpool_stats stats;
    tpool_get_config(pool, &config);
    tpool_get_stats(pool, &stats);
    *sample = (struct sample){
        .name = escape_label(config.factory.name ? config.factory.name : ""),
        .timed = config.measure_times,
        .values = {[THREADS] = stats.threads,
                   [PEAK_THREADS] = stats.peak_threads,
                   [MAX_THREADS] = config.max_threads,
                   [QUEUED] = stats.queued,
                   [PEAK_QUEUED] = stats.peak_queued,
                   [ACTIVE] = stats.active,
                   [TIMERS] = stats.timers,
                   [BLOCKED] = stats.blocked,
                   [ACCEPTED] = stats.accepted,
                   [REJECTED] = stats.rejected,
                   [SUCCEEDED] = stats.completed - stats.failed,
                   [FAILED] = stats.failed,
                   [CANCELLED] = stats.cancelled,
                   [DISCARDED] = stats.discarded,
                   [EXPIRED] = stats.expired,
                   [SHED] = stats.shed,
                   [OLDEST_WAIT] = (uint64_t)stats.oldest_wait,
                   [WAIT_P50] = (uint64_t)stats.wait_p50,
                   [WAIT_P90] = (uint64_t)stats.wait_p90,
                   [WAIT_P99] = (uint64_t)stats.wait_p99,
                   [RUN_P50] = (uint64_t)stats.run_p50,
                   [RUN_P90] = (uint64_t)stats.run_p90,
                   [RUN_P99] = (uint64_t)stats.run_p99},
    };
    return sample->name != NULL;
}

static void write_value(FILE *out, const char *family, unsigned value, const struct sample *sample,
                        size_t index)
{
    uint64_t number = sample->values[value], second = TPOOL_SEC(1);
    fprintf(out, "tpool_%s{pool=\"%s\"", family, sample->name);
    if (sample->shares_name)
        fprintf(out, ",index=\"%zu\"", index);
    fprintf(out, "%s} ", metrics[value].labels);
    if (value >= OLDEST_WAIT)
        fprintf(out, "%" PRIu64 ".%09" PRIu64 "\n", number / second, number % second);
    else
        fprintf(out, "%" PRIu64 "\n", number);
}

/* A family stands together, and within it each pool's lines do. */
static void write_families(FILE *out, const struct sample *samples, size_t count)
{
    for (unsigned first = 0, end; first < VALUES; first = end) {
        for (end = first + 1; end < VALUES && !metrics[end].name;)
            end++;
        const struct metric *family = &metrics[first];
        bool introduced = false;
        for (size_t i = 0; i < count; i++) {
            if (first >= OLDEST_WAIT && !samples[i].timed)
                continue;
            if (!introduced)
                fprintf(out, "# HELP tpool_%s %s\n# TYPE tpool_%s %s\n", family->name, family->help,
                        family->name, family->type);
            introduced = true;
            for (unsigned value = first; value < end; value++)
                write_value(out, family->name, value, &samples[i], i);
        }
    }
}

static char *write_text(struct sample *samples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i && !samples[i].shares_name; j++)
            if (strcmp(samples[i].name, samples[j].name) == 0)
                samples[i].shares_name = samples[j].shares_name = true;
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    write_families(out, samples, count);
    bool failed = ferror(out);
    if (fclose(out) == 0 && !failed)
        return text;
    free(text);
    return NULL;
}

tpool_status tpool_metrics_text(tpool *const *pools, size_t count, char **text)
{
    if (!text)
        return TPOOL_INVALID;
    *text = NULL;
    for (size_t i = 0; i < count; i++)
        if (!pools || !pools[i])
            return TPOOL_INVALID;
    struct sample *samples = tpool__alloc_zeroed((count + 1) * sizeof *samples);
    if (!samples)
        return TPOOL_NO_MEMORY;
    size_t taken = 0;
    while (taken < count && take_sample(pools[taken], &samples[taken]))
        taken++;
    if (taken == count)
        *text = write_text(samples, count);
    while (taken > 0)
        tpool__dealloc(samples[--taken].name);
    tpool__dealloc(samples);
    return *text ? TPOOL_OK : TPOOL_NO_MEMORY;
}
