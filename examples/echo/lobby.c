#include "echo/lobby.h"

#include "common/clock.h"

#include <errno.h>
#include <sys/socket.h>

#define GRACE_WHEN_SHUT (500 * MILLISECOND)

enum verdict {
    STAYS,
    FINISHED,
    HAS_MESSAGE
};

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void begin_closing(struct connection *connection)
{
    connection->closing = true;
    connection->deadline = clock_after(connection->timeout);
}

/* Reads once only, so that a client that never pauses cannot keep the thread to itself. */
static enum verdict check_input(struct connection *connection)
{
    char discarded[65536];
    ssize_t count = connection->closing ? recv(connection->fd, discarded, sizeof discarded, 0)
                                        : recv(connection->fd, discarded, 1, MSG_PEEK);
    if (count < 0)
        return errno == EAGAIN ? STAYS : FINISHED;
    connection->input_ended = count == 0;
    return count > 0 && !connection->closing ? HAS_MESSAGE : STAYS;
}

static enum verdict advance(struct connection *connection)
{
    if (!connection_send(connection, 0))
        return FINISHED;
    enum verdict verdict = connection->input_ended ? STAYS : check_input(connection);
    if (verdict != STAYS || connection_unsent(connection) > 0)
        return verdict;
    if (connection->input_ended)
        return FINISHED;
    if (connection->closing && !connection->output_ended) {
        shutdown(connection->fd, SHUT_WR);
        connection->output_ended = true;
    }
    return STAYS;
}

/* Returns false if the connection has left the lobby's care. */
static bool tend(struct lobby *lobby, struct connection *connection)
{
    if (lobby->shut && !connection->closing)
        connection->deadline = earlier(connection->deadline, lobby->last_call);
    bool overdue = clock_now() >= connection->deadline;
    bool last_chance = overdue && connection->closing;
    if (overdue)
        begin_closing(connection);
    enum verdict verdict = advance(connection);
    if (last_chance)
        verdict = FINISHED;
    if (verdict == FINISHED)
        connection_free(connection);
    else if (verdict == HAS_MESSAGE)
        lobby->on_message(connection, lobby->context);
    else if (lobby->shut && connection->output_ended)
        connection->deadline = earlier(connection->deadline, clock_after(GRACE_WHEN_SHUT));
    return verdict == STAYS;
}

static void remove_at(struct lobby *lobby, size_t index)
{
    lobby->connections[index] = lobby->connections[--lobby->count];
}

static bool has_less_to_lose(const struct connection *a, const struct connection *b)
{
    return a->output_ended != b->output_ended ? a->output_ended : a->deadline < b->deadline;
}

static size_t least_to_lose(const struct lobby *lobby)
{
    size_t least = 0;
    for (size_t i = 1; i < lobby->count; i++)
        if (has_less_to_lose(lobby->connections[i], lobby->connections[least]))
            least = i;
    return least;
}

static void evict(struct lobby *lobby, size_t index)
{
    struct connection *connection = lobby->connections[index];
    remove_at(lobby, index);
    connection->closing = true;
    advance(connection); /* a last drain */
    connection_free(connection);
}

void lobby_add(struct lobby *lobby, struct connection *connection)
{
    if (connection->broken) {
        connection_free(connection);
        return;
    }
    if (connection->closing || connection->input_ended) {
        begin_closing(connection);
    } else {
        /* A dribble keeps its old deadline, and so runs out of time. */
        int64_t latest = connection->dribbling ? connection->deadline : NO_DEADLINE;
        connection->deadline =
            earlier(clock_after(connection->timeout), earlier(latest, connection->last_call));
    }

    if (!tend(lobby, connection))
        return;
    if (lobby->count == LOBBY_CAPACITY)
        evict(lobby, least_to_lose(lobby));
    lobby->connections[lobby->count++] = connection;
}

bool lobby_free_descriptor(struct lobby *lobby)
{
    size_t index = least_to_lose(lobby);
    if (lobby->count == 0 || !lobby->connections[index]->output_ended)
        return false;
    evict(lobby, index);
    return true;
}

void lobby_shut(struct lobby *lobby)
{
    lobby->shut = true;
    lobby->last_call = clock_after(GRACE_WHEN_SHUT);
    for (size_t i = lobby->count; i-- > 0;)
        if (!tend(lobby, lobby->connections[i]))
            remove_at(lobby, i);
}

int64_t lobby_watch(const struct lobby *lobby, struct pollfd *watched)
{
    int64_t deadline = NO_DEADLINE;
    for (size_t i = 0; i < lobby->count; i++) {
        const struct connection *connection = lobby->connections[i];
        watched[i] = (struct pollfd){.fd = connection->fd};
        if (!connection->input_ended)
            watched[i].events |= POLLIN;
        if (connection_unsent(connection) > 0)
            watched[i].events |= POLLOUT;
        deadline = earlier(deadline, connection->deadline);
    }
    return deadline;
}

void lobby_tend(struct lobby *lobby, const struct pollfd *watched)
{
    int64_t now = clock_now();
    /* Backwards, so that a removal moves only an entry that has had its turn. */
    for (size_t i = lobby->count; i-- > 0;) {
        struct connection *connection = lobby->connections[i];
        if ((watched[i].revents || now >= connection->deadline) && !tend(lobby, connection))
            remove_at(lobby, i);
    }
}
