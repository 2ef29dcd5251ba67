/* Durations as people write them: 2s, 1.5s, 50ms, 5m, 0. */
#ifndef COMMON_DURATION_H
#define COMMON_DURATION_H

#include <stdbool.h>
#include <stdint.h>

/* The units are ns, us, ms, s, m and h; only zero may go without one. Returns false for anything
 * else, and for a duration that does not fit. */
bool duration_parse(const char *text, int64_t *nanoseconds);

struct duration_text {
    char text[24];
};

/* Uses the largest unit that is exact: printf("%s", duration_format(delay).text). */
struct duration_text duration_format(int64_t nanoseconds);

#endif
