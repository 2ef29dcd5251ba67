/* Who the echo server serves, and how it turns the others away. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>

#include "echo/lobby.h"
#include "echo_support.h"

SUITE(echo_admission);

static void assert_places(struct process *server, size_t places, const char *counters)
{
    int clients[8];
    echo_connect_all(server, clients, places);
    /* It has sent nothing, and no place can come free, so this answer waited for neither. */
    echo_expect_rest(loopback_connect(server->port), BUSY_LINE);
    for (size_t i = 0; i < places; i++)
        echo_finish(clients[i], DECIMAL(i), DECIMAL(i));
    echo_stop(server, counters);
}

Test(echo_admission, the_pool_takes_five_and_refuses_the_sixth)
{
    assert_places(SERVE(ECHO_SERVER), DEFAULT_PLACES,
                  "accepted=5 rejected=1 completed=5 failed=0 peak_threads=4 ");
}

Test(echo_admission, threads_and_queue_set_the_number_of_places)
{
    assert_places(SERVE(ECHO_SERVER, "--threads", "2", "--queue", "6"), 8,
                  "accepted=8 rejected=1 completed=8 failed=0 peak_threads=2 ");
    assert_places(SERVE(ECHO_SERVER, ONE_PLACE), 1, "accepted=1 rejected=1 ");
}

Test(echo_admission, the_busy_message_is_any_text)
{
    struct process *server =
        SERVE(ECHO_SERVER, ONE_PLACE, "--busy-message", "服务器太忙了，请稍后重试~ %s%n");
    int holder = loopback_connect(server->port);
    echo_expect_rest(loopback_connect(server->port), "服务器太忙了，请稍后重试~ %s%n\n");
    close(holder);
    echo_stop(server, "rejected=1 ");
}

enum {
    RECONNECTIONS = 200
};

struct regular {
    pthread_t thread;
    unsigned port;
    bool half_closes; /* and reads to the end; else it counts bytes */
    int echoes;
};

static bool visit(const struct regular *regular)
{
    static const char message[] = "hello";
    struct net_limit limit = net_within(PATIENCE);
    int fd = net_connect(LOOPBACK, regular->port, limit);
    char reply[sizeof message];
    bool echoed = fd >= 0 && net_write(fd, message, sizeof message, limit) == 0 &&
                  (!regular->half_closes || shutdown(fd, SHUT_WR) == 0) &&
                  net_read(fd, reply, sizeof reply, limit) == sizeof reply &&
                  memcmp(reply, message, sizeof reply) == 0 &&
                  (!regular->half_closes || net_read(fd, reply, 1, limit) == 0);
    close(fd);
    return echoed;
}

static void *keep_visiting(void *arg)
{
    struct regular *regular = arg;
    while (regular->echoes < RECONNECTIONS && visit(regular))
        regular->echoes++;
    return NULL;
}

static void assert_never_busy(struct process *server, int count, bool half_closes)
{
    struct regular regulars[DEFAULT_PLACES];
    for (int i = 0; i < count; i++) {
        regulars[i] = (struct regular){.port = server->port, .half_closes = half_closes};
        cr_assert_eq(pthread_create(&regulars[i].thread, NULL, keep_visiting, &regulars[i]), 0);
    }
    for (int i = 0; i < count; i++)
        pthread_join(regulars[i].thread, NULL);
    echo_stop(server, " rejected=0 ");
    for (int i = 0; i < count; i++)
        cr_assert_eq(regulars[i].echoes, RECONNECTIONS);
}

Test(echo_admission, clients_that_reconnect_at_the_end_of_the_stream_are_never_busy)
{
    assert_never_busy(SERVE(ECHO_SERVER), DEFAULT_PLACES, true);
    assert_never_busy(SERVE(ECHO_SERVER, ONE_PLACE), 1, true);
}

Test(echo_admission, clients_that_reconnect_at_their_last_byte_are_never_busy)
{
    assert_never_busy(SERVE(ECHO_SERVER), DEFAULT_PLACES, false);
    assert_never_busy(SERVE(ECHO_SERVER, ONE_PLACE), 1, false);
}

Test(echo_admission, a_later_line_waits_for_a_place_and_is_never_told_busy)
{
    struct process *server = SERVE(ECHO_SERVER, ONE_PLACE);
    int typist = loopback_connect(server->port);
    loopback_send_text(typist, "one\n");
    loopback_expect(typist, "one\n");

    int holder = loopback_connect(server->port);
    cr_assert_not(echo_is_served(server));
    loopback_send_text(typist, "two\n");
    cr_assert_not(echo_is_served(server));
    cr_assert_eq(net_wait(typist, POLLIN, net_within(10 * MILLISECOND)), -1);

    echo_finish(holder, "done", "done");
    echo_finish(typist, "", "two\n");
    echo_stop(server, "accepted=3 rejected=2 ");
}

Test(echo_admission, the_busy_message_reaches_a_client_that_writes_twice_and_reads_late)
{
    struct process *server = SERVE(ECHO_SERVER, ONE_PLACE);
    int holder = loopback_connect(server->port);
    int late = loopback_connect(server->port);
    /* Each refusal of another client shows that the server has dealt with the write before it. */
    loopback_send_text(late, "first\n");
    cr_assert_not(echo_is_served(server));
    loopback_send_text(late, "second\n");
    cr_assert_not(echo_is_served(server));

    /* More than the kernel will buffer, so the server has to be reading it. */
    char *flood = calloc(1, ECHO_LIMIT);
    loopback_send(late, flood, ECHO_LIMIT);
    free(flood);
    echo_finish(late, "", BUSY_LINE);
    close(holder);
    echo_stop(server, "rejected=3 ");
}

Test(echo_admission, a_refused_client_is_drained_for_a_bounded_time)
{
    struct process *server = SERVE(ECHO_SERVER, ONE_PLACE, "--delay", "1h", "--timeout", "200ms");
    echo_connect_with(server, "work on this\n");
    int talker = loopback_connect(server->port);
    loopback_expect(talker, BUSY_LINE);
    EVENTUALLY(net_write(talker, "x", 1, net_within(PATIENCE)) != 0);
    cr_assert(errno == EPIPE || errno == ECONNRESET);
    cr_assert_not(echo_is_served(server));
}

Test(echo_admission, a_bounded_number_of_refused_clients_are_drained)
{
    enum {
        CROWD = LOBBY_CAPACITY + 100
    };
    SKIP_WITHOUT(net_raise_descriptor_limit() > CROWD + 100, "a high limit on descriptors");
    struct process *server = SERVE(ECHO_SERVER, ONE_PLACE);
    int holder = loopback_connect(server->port);
    size_t before = process_descriptor_count(server);

    int crowd[CROWD];
    for (size_t i = 0; i < CROWD; i++) {
        crowd[i] = loopback_connect(server->port);
        loopback_expect(crowd[i], BUSY_LINE);
    }
    echo_finish(holder, "still here", "still here");
    size_t during = process_descriptor_count(server);
    cr_assert_leq(during, before + LOBBY_CAPACITY);
    cr_assert_geq(during, LOBBY_CAPACITY);
    echo_close_all(crowd, CROWD);
    EVENTUALLY(process_descriptor_count(server) <= before);
    echo_stop(server, "accepted=1 ");
}
