/* Sends the outbox to the other system.
 *
 * An id has one delivery for exactly as long as it has updates in the outbox. The delivery sends
 * the oldest until that is accepted or refused for good, and only then the next, so the order holds
 * across retries. Between tries it is a timer, and the workers serve other ids. */
#ifndef RELAY_FORWARD_H
#define RELAY_FORWARD_H

#include "relay/store.h"

#include <tpool.h>

struct forwarder {
    /* Set before forwarder_start. */
    struct store *store;
    const char *url;
    unsigned threads, queue;
    tpool_duration timeout, backoff, max_backoff;

    tpool *pool;
    atomic_llong delivered;
    struct log_limit failures, refusals;
};

/* Starts the pool, and the deliveries that an earlier run left. */
void forwarder_start(struct forwarder *forwarder);

/* Starts the delivery for an id whose update is first in line. */
void forwarder_deliver(struct forwarder *forwarder, const char *id);

/* Lets sending go on for a grace period. What is left stays in the outbox. */
void forwarder_stop(struct forwarder *forwarder);

#endif
