/* How long tasks wait and run, and shedding, which acts on it. Every call needs the pool's lock. */
#ifndef TPOOL_TIMING_H
#define TPOOL_TIMING_H

#include "histogram.h"
#include "pool.h"

/* Each priority is judged alone, or prompt high tasks would hide the wait of the others. */
struct congestion {
    tpool__time above_since; /* 0 while the wait is within the target */
    tpool_duration peak;     /* of the wait since then */
    tpool__time shed_until;  /* overloaded until then; each task that is shed extends it */
};

struct timing {
    struct histogram waits, runs;
    tpool_duration mean_run;
    struct congestion levels[LEVELS];
};

void tpool__note_run_time(tpool *pool, tpool_duration run_time);

/* The rest is for a pool that sheds. */
void tpool__note_empty_level(tpool *pool, unsigned level);
bool tpool__waits_are_long(tpool *pool);
/* Needs the pool frozen. Finds the task to shed now, if any, and leaves it in place. */
bool tpool__choose_to_shed(tpool *pool, struct work *victim);

#endif
