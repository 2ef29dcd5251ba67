/* Brief polling before a sleep, kept up only while it pays.
 *
 * A spin lasts a little longer than a wake-up takes, so that two threads that sleep in turn can
 * find their way back to spinning. Each failure doubles the number of waits that skip it, so sparse
 * work pays for one spin in SPIN_MOST_SKIPPED. */
#ifndef TPOOL_SPIN_H
#define TPOOL_SPIN_H

#include "platform/platform.h"

#define SPIN_LIMIT TPOOL_US(25)
enum {
    SPIN_MOST_SKIPPED = 128,
    SPIN_PAUSES_PER_CLOCK_READ = 32
};

struct spin {
    struct tpool__spin_record *record;
    unsigned pauses;
    tpool__time until;
};

/* False if this wait should go straight to sleep. */
static inline bool spin_begin(struct spin *spin, struct tpool__spin_record *record)
{
    *spin = (struct spin){.record = record};
    if (record->skip == 0)
        return true;
    record->skip--;
    return false;
}

/* Pauses; false once the time is used up. A short spin never reads the clock. */
static inline bool spin_again(struct spin *spin, unsigned pauses)
{
    tpool__relax(pauses);
    spin->pauses += pauses;
    if (spin->pauses < SPIN_PAUSES_PER_CLOCK_READ)
        return true;
    spin->pauses = 0;
    tpool__time now = tpool__now();
    if (spin->until == 0)
        spin->until = now + SPIN_LIMIT;
    if (now < spin->until)
        return true;
    struct tpool__spin_record *record = spin->record;
    record->skip = record->penalty;
    if (record->penalty < SPIN_MOST_SKIPPED)
        record->penalty = record->penalty ? record->penalty * 2 : 1;
    return false;
}

static inline void spin_succeeded(struct spin *spin)
{
    spin->record->penalty = 0;
}

#endif
