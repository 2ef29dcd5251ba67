/* A line on standard error that rewrites itself, shown only on a terminal. For one thread. */
#ifndef FANOUT_PROGRESS_H
#define FANOUT_PROGRESS_H

#include "common/clock.h"

#include <stddef.h>

#define PROGRESS_INTERVAL (100 * MILLISECOND)

/* Call it as often as you like: it draws once in each interval. */
void progress_show(size_t finished, size_t total);

/* Call it before any other output. */
void progress_clear(void);

#endif
