/* Asking running tasks to stop. */
#ifndef TPOOL_STOP_H
#define TPOOL_STOP_H

#include "pool.h"

/* The pool must be entered, and is unlocked around each stop callback. With NULL, the pool's phase
 * already says that every task must stop. */
void tpool__request_stop(tpool *pool, struct job *job);
/* Without the lock. Waits for the frame's stop callback if it is running. */
void tpool__clear_on_stop(struct tpool__frame *frame);

#endif
