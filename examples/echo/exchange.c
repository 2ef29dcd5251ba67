#include "echo/exchange.h"

#include "common/clock.h"
#include "common/net.h"
#include "echo/connection.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <tpool.h>
#include <unistd.h>

#define LIMIT ((size_t)EXCHANGE_LIMIT_MIB * 1024 * 1024)

/* Echo has no framing. Up to the longest line that a terminal sends, what has arrived is the
 * message. More than that is an upload, which ends with the input or with a pause. */
#define LONGEST_TYPED_LINE 4096
#define UPLOAD_PAUSE (250 * MILLISECOND)

/* How much is left unsent: enough that a short answer goes out in one piece. */
#define ANSWER_TAIL 16384

/* Adds input that has already arrived to the answer. Returns EAGAIN if there is none. */
static int receive_some(struct connection *connection)
{
    char chunk[65536];
    ssize_t result = read(connection->fd, chunk, sizeof chunk);
    if (result < 0)
        return errno;
    size_t count = (size_t)result;
    connection->input_ended = count == 0;
    connection->made_progress |= memchr(chunk, '\n', count) != NULL;
    connection->received += count;
    if (connection->received > LIMIT)
        return EMSGSIZE;
    return connection_append(connection, chunk, count) ? 0 : ENOMEM;
}

/* Adds what has arrived, and if that makes an upload, the rest of it. */
static int receive_message(struct connection *connection)
{
    for (int64_t deadline = clock_after(connection->timeout); !connection->input_ended;) {
        int error = receive_some(connection);
        if (error != 0)
            return error == EAGAIN ? 0 : error;
        if (connection->input_ended || connection_unsent(connection) <= LONGEST_TYPED_LINE ||
            net_wait(connection->fd, POLLIN, net_within(UPLOAD_PAUSE)) != 0)
            break;
        if (clock_now() >= deadline)
            return ETIMEDOUT;
    }
    return 0;
}

/* Input that arrives meanwhile joins the answer. It must be read, because its sender may be one
 * that reads nothing until it has written everything. */
static int send_all_but_tail(struct connection *connection)
{
    for (struct net_limit limit = net_within(connection->timeout);;) {
        int error = connection->input_ended ? 0 : receive_some(connection);
        if (error != 0 && error != EAGAIN)
            return error;
        if (!connection_send(connection, ANSWER_TAIL))
            return errno;
        bool more_input = error == 0 && !connection->input_ended;
        if (!more_input && connection_unsent(connection) <= ANSWER_TAIL)
            return 0;
        if (net_wait(connection->fd, connection->input_ended ? POLLOUT : POLLIN | POLLOUT, limit))
            return errno;
    }
}

static int serve(struct connection *connection)
{
    if (net_wait(connection->fd, POLLIN, net_within(connection->timeout)) != 0)
        return errno;
    int error = receive_message(connection);
    if (error != 0 || connection_unsent(connection) == 0)
        return error;

    tpool_sleep(connection->delay);

    /* What looked like a typed line may have been the first packet of an upload. */
    error = receive_message(connection);
    return error != 0 ? error : send_all_but_tail(connection);
}

int exchange_run(void *arg)
{
    struct connection *connection = arg;
    int error = serve(connection);
    if (error == EMSGSIZE)
        connection_dismiss(connection, "message too large, the limit is " EXCHANGE_LIMIT_TEXT);
    else if (error != 0)
        connection_dismiss(connection, NULL);
    connection_shrink(connection);
    return error;
}
