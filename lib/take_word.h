/* The one word that workers write for each task.
 *
 *     | head: 34 bits | finishing: 14 | running: 14 | REPORT | GATED |
 *
 * head is the low bits of the ring's head. running counts the workers that hold a task's place, and
 * finishing those that have given it up but are still in a callback. One compare-and-swap ends a
 * task and claims the next, and one load tells a submitter exactly how much is unfinished.
 *
 * While GATED is set, only the holder of the pool's lock changes the word, so workers go there.
 * REPORT asks a worker that runs out of work to come to the lock at once. */
#ifndef TPOOL_TAKE_WORD_H
#define TPOOL_TAKE_WORD_H

#include "tpool.h"

enum {
    TAKE_RUNNING_SHIFT = 2,
    TAKE_FINISHING_SHIFT = 16,
    TAKE_HEAD_SHIFT = 30
};

#define TAKE_GATED UINT64_C(1)
#define TAKE_REPORT UINT64_C(2)
#define TAKE_FLAGS (TAKE_GATED | TAKE_REPORT)
#define TAKE_RUNNING (UINT64_C(1) << TAKE_RUNNING_SHIFT)
#define TAKE_FINISHING (UINT64_C(1) << TAKE_FINISHING_SHIFT)
#define TAKE_HEAD (UINT64_C(1) << TAKE_HEAD_SHIFT)
#define TAKE_HEAD_MASK (UINT64_MAX >> TAKE_HEAD_SHIFT)

_Static_assert(TPOOL_THREAD_LIMIT == TAKE_FINISHING / TAKE_RUNNING - 1, "the counts must fit");

static inline uint64_t take_head(uint64_t word)
{
    return word >> TAKE_HEAD_SHIFT;
}

static inline unsigned take_running(uint64_t word)
{
    return (unsigned)(word >> TAKE_RUNNING_SHIFT) & TPOOL_THREAD_LIMIT;
}

static inline unsigned take_finishing(uint64_t word)
{
    return (unsigned)(word >> TAKE_FINISHING_SHIFT) & TPOOL_THREAD_LIMIT;
}

#endif
