#include "dial.h"

#include "common/clock.h"

#include <errno.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define STOP_CHECK_INTERVAL (50 * MILLISECOND)

/* A lookup can outlive the request that wanted it, so the last of the two to let go frees it. */
struct lookup {
    atomic_int owners;
    struct addrinfo *addresses;
    char port[sizeof "65535"];
    char host[];
};

static void release_lookup(struct lookup *lookup)
{
    if (atomic_fetch_sub(&lookup->owners, 1) > 1)
        return;
    if (lookup->addresses)
        freeaddrinfo(lookup->addresses);
    free(lookup);
}

static int get_addresses(struct lookup *lookup, int flags)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    int error = getaddrinfo(lookup->host, lookup->port, &hints, &lookup->addresses);
    return error == 0 ? 0 : error == EAI_SYSTEM && errno ? errno : ENXIO;
}

static int run_lookup(void *lookup)
{
    return get_addresses(lookup, 0);
}

static void lookup_done(void *lookup, tpool_status outcome, int result)
{
    (void)outcome;
    (void)result;
    release_lookup(lookup);
}

static int look_up_name(struct lookup *lookup, tpool *resolver, int64_t deadline)
{
    tpool_task task = {.run = run_lookup, .arg = lookup, .done = lookup_done};
    tpool_future *future;
    atomic_fetch_add(&lookup->owners, 1);
    if (tpool_submit(resolver, &task, &future) != TPOOL_OK) {
        atomic_fetch_sub(&lookup->owners, 1);
        return EAGAIN;
    }
    int error = 0;
    tpool_status outcome;
    do {
        int64_t left = deadline - clock_now();
        outcome = tpool_future_wait(future, left < STOP_CHECK_INTERVAL ? left : STOP_CHECK_INTERVAL,
                                    &error);
    } while (outcome == TPOOL_TIMEOUT && clock_now() < deadline && !tpool_stop_requested());
    tpool_future_cancel(future); /* an abandoned lookup leaves the queue */
    tpool_future_free(future);
    return outcome == TPOOL_OK || outcome == TPOOL_FAILED ? error : ETIMEDOUT;
}

static void shut_down(void *connection)
{
    shutdown(((struct connection *)connection)->fd, SHUT_RDWR);
}

static int try_address(struct connection *connection, const struct addrinfo *address)
{
    /* An address that never answers must leave time for the next. */
    struct net_limit limit = connection->limit;
    if (address->ai_next)
        limit = net_within((limit.deadline - clock_now()) / 2);

    connection->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection->fd < 0)
        return errno;
    if (connect(connection->fd, address->ai_addr, address->ai_addrlen) == 0 ||
        errno == EINPROGRESS) {
        /* Only now: a shutdown before the connect would have no effect. */
        tpool_on_stop(shut_down, connection);
        if (net_await_connected(connection->fd, limit) == 0)
            return 0;
    }
    int error = errno;
    hang_up(connection);
    return error;
}

static int try_each_address(struct connection *connection, const struct addrinfo *address)
{
    int error = ENXIO;
    for (; address && error && !tpool_stop_requested(); address = address->ai_next)
        error = try_address(connection, address);
    return error;
}

int dial(struct connection *connection, tpool *resolver, const char *host, unsigned port)
{
    size_t host_size = strlen(host) + 1;
    struct lookup *lookup = calloc(1, sizeof *lookup + host_size);
    if (!lookup)
        return ENOMEM;
    atomic_init(&lookup->owners, 1);
    memcpy(lookup->host, host, host_size);
    snprintf(lookup->port, sizeof lookup->port, "%u", port);

    int error = get_addresses(lookup, AI_NUMERICHOST);
    if (error)
        error = look_up_name(lookup, resolver, connection->limit.deadline);
    if (!error)
        error = try_each_address(connection, lookup->addresses);
    release_lookup(lookup);
    return error;
}

void hang_up(struct connection *connection)
{
    /* First, or a late callback could shut down another request's socket of the same number. */
    tpool_on_stop(NULL, NULL);
    /* Closing before the server does would hold a local port in TIME_WAIT, and a long list would
     * use them all up. A reset holds none, and nothing that we sent is still needed. */
    net_reset(connection->fd);
}
