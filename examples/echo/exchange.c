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

/* A client that moves this many bytes in each time-out may be slow, but is not dribbling. */
#define STRIDE 4096

/* The time allowed for a transfer. Each stride renews it, up to the connection's last call. */
struct patience {
    struct net_limit limit;
    size_t moved; /* bytes received and sent when it was last renewed */
};

static struct patience patience_begin(const struct connection *connection)
{
    return (struct patience){net_within(connection->timeout),
                             connection->received + connection->sent};
}

static bool patience_lasts(struct patience *patience, const struct connection *connection)
{
    struct patience renewed = patience_begin(connection);
    if (renewed.moved - patience->moved >= STRIDE && clock_now() < connection->last_call)
        *patience = renewed;
    return clock_now() < patience->limit.deadline;
}

/* Adds input that has already arrived to the answer. Returns EAGAIN if there is none. */
static int receive_some(struct connection *connection)
{
    char chunk[65536];
    ssize_t result = read(connection->fd, chunk, sizeof chunk);
    if (result < 0)
        return errno;
    size_t count = (size_t)result;
    connection->input_ended = count == 0;
    connection->received += count;
    if (connection->received > LIMIT)
        return EMSGSIZE;
    return connection_append(connection, chunk, count) ? 0 : ENOMEM;
}

/* Adds what has arrived, and if that makes an upload, the rest of it. */
static int receive_message(struct connection *connection)
{
    for (struct patience patience = patience_begin(connection); !connection->input_ended;) {
        int error = receive_some(connection);
        if (error != 0)
            return error == EAGAIN ? 0 : error;
        if (connection->input_ended || connection_unsent(connection) <= LONGEST_TYPED_LINE ||
            !patience_lasts(&patience, connection) ||
            net_wait(connection->fd, POLLIN, net_within(UPLOAD_PAUSE)) != 0)
            break;
    }
    return 0;
}

/* Input that arrives meanwhile joins the answer. It must be read, because its sender may be one
 * that reads nothing until it has written everything. */
static int send_all_but_tail(struct connection *connection)
{
    for (struct patience patience = patience_begin(connection);;) {
        int error = connection->input_ended ? 0 : receive_some(connection);
        if (error != 0 && error != EAGAIN)
            return error;
        if (!connection_send(connection, ANSWER_TAIL))
            return errno;
        bool more_input = error == 0 && !connection->input_ended;
        if (!more_input && connection_unsent(connection) <= ANSWER_TAIL)
            return 0;
        if (!patience_lasts(&patience, connection))
            return ETIMEDOUT;
        /* Poll waits for a lot of room, so only another send shows a slow reader's progress. */
        short events = connection->input_ended ? POLLOUT : POLLIN | POLLOUT;
        if (net_wait(connection->fd, events, patience.limit) != 0 && errno != ETIMEDOUT)
            return errno;
    }
}

/* Takes in more input after each half of the delay: what looked like a typed line may have been the
 * first packet of an upload. */
static int work(struct connection *connection)
{
    tpool_sleep(connection->delay / 2);
    int error = receive_message(connection);
    if (error != 0)
        return error;
    size_t received_by_half_time = connection->received;
    tpool_sleep(connection->delay - connection->delay / 2);
    error = receive_message(connection);
    if (error != 0)
        return error;

    /* A client that falls quiet to wait for its answer is in a conversation, whatever it sends. */
    size_t count = connection->received;
    connection->dribbling = count > received_by_half_time && count < STRIDE &&
                            !memchr(connection->data + connection->size - count, '\n', count);
    return 0;
}

static int serve(struct connection *connection)
{
    if (net_wait(connection->fd, POLLIN, net_within(connection->timeout)) != 0)
        return errno;
    int error = receive_message(connection);
    if (error != 0 || connection_unsent(connection) == 0)
        return error;
    error = work(connection);
    return error != 0 ? error : send_all_but_tail(connection);
}

int exchange_run(void *arg)
{
    struct connection *connection = arg;
    connection->received = 0;
    int error = serve(connection);
    if (error == EMSGSIZE)
        connection_dismiss(connection, "message too large, the limit is " EXCHANGE_LIMIT_TEXT);
    connection->broken = error != 0 && error != EMSGSIZE;
    connection_shrink(connection);
    return error;
}
