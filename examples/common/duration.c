#include "common/duration.h"

#include "common/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct unit {
    const char *name;
    int64_t length;
} units[] = {{"h", 60 * MINUTE},  {"m", MINUTE}, {"s", SECOND},
             {"ms", MILLISECOND}, {"us", 1000},  {"ns", 1}};

bool duration_parse(const char *text, int64_t *nanoseconds)
{
    /* strtod alone would also take signs, exponents, hexadecimal and "inf". */
    const char *suffix = text + strspn(text, "0123456789.");
    char *end;
    double number = strtod(text, &end);
    if (end == text || end != suffix)
        return false;
    if (number == 0 && *suffix == '\0')
        suffix = "s";
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        double rounded = number * (double)units[i].length + 0.5;
        if (strcmp(suffix, units[i].name) == 0 && rounded < (double)INT64_MAX) {
            *nanoseconds = (int64_t)rounded;
            return true;
        }
    }
    return false;
}

struct duration_text duration_format(int64_t nanoseconds)
{
    struct duration_text result = {"0"};
    const struct unit *unit = units;
    while (nanoseconds % unit->length != 0)
        unit++;
    if (nanoseconds != 0)
        snprintf(result.text, sizeof result.text, "%" PRId64 "%s", nanoseconds / unit->length,
                 unit->name);
    return result;
}
