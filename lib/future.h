#ifndef TPOOL_FUTURE_H
#define TPOOL_FUTURE_H

#include "job.h"

/* Publishes a job's ending and wakes its waiters; needs no lock. True if the future is still held,
 * in which case the job belongs to its holder from this moment. */
bool tpool__future_resolve(struct job *job, uint64_t ending);

static inline struct job *job_of_future(tpool_future *future)
{
    return (struct job *)future;
}

#endif
