#ifndef TPOOL_SUBMIT_H
#define TPOOL_SUBMIT_H

#include "admission.h"

/* submit.c; no lock is needed. */
/* Checks a call's arguments and fills in a request for it. copy is storage for a task whose size is
 * not the library's. */
tpool_status tpool__prepare_request(struct request *request, const tpool *pool,
                                    const tpool_task *task, size_t task_size, tpool_task *copy,
                                    tpool_future **future);
void tpool__identify_submitter(struct request *request, const tpool *pool);

struct policy {
    tpool_reject reject;
    tpool_duration timeout;
};

/* policy.c. The whole of admission, for a pool that is entered. A NULL policy is the pool's. */
tpool_status tpool__admit(tpool *pool, struct request *request, const struct policy *policy);
/* What the submitter still has to do after tpool__accept returned status, which it passes on. */
tpool_status tpool__after_accept(tpool *pool, const struct request *request, tpool_status status);

#endif
