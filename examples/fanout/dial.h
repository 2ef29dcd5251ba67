/* Connections for a pool's task, which end at a deadline or when the task is asked to stop. */
#ifndef FANOUT_DIAL_H
#define FANOUT_DIAL_H

#include "common/net.h"

#include <tpool.h>

/* A stop request shuts fd down, which wakes whatever waits on it. */
struct connection {
    int fd;
    struct net_limit limit;
};

/* Connects within connection->limit, and returns 0 or an error for net_strerror. Host names are
 * looked up on resolver, because getaddrinfo has no time limit and cannot be interrupted. */
int dial(struct connection *connection, tpool *resolver, const char *host, unsigned port);

/* Call it after a dial that succeeded, in the same task. */
void hang_up(struct connection *connection);

#endif
