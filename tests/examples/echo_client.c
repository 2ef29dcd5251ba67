/* The echo client, against the server and against a test that plays one. */
#include <errno.h>
#include <stdio.h>

#include "echo_support.h"

SUITE(echo_client);

Test(echo_client, help_gives_the_defaults)
{
    struct process *help = RUN("echo-client", "--help");
    ASSERT_EXIT(help, 0);
    echo_assert_default(help, "--host", "127.0.0.1");
    echo_assert_default(help, "--port", "7007");
    echo_assert_default(help, "--count", "6");
    echo_assert_default(help, "--connect-timeout", "10s");
    echo_assert_default(help, "--read-timeout", "50s");
}

Test(echo_client, it_sends_all_at_once_and_prints_each_reply_as_it_comes)
{
    unsigned port;
    int listener = loopback_listen(&port);
    struct process *client = START("echo-client", "--port", DECIMAL(port));
    int connections[6];
    char *messages[6];
    for (size_t i = 0; i < 6; i++) {
        connections[i] = loopback_accept(listener);
        messages[i] = loopback_receive_all(connections[i], NULL);
    }
    nap(20 * MILLISECOND);
    for (size_t i = 6; i-- > 0;) {
        loopback_send_text(connections[i], messages[i]);
        close(connections[i]);
        process_await_text(client, messages[i]);
        free(messages[i]);
    }
    ASSERT_EXIT(client, 0);
    cr_assert_eq(count_occurrences(client->out.text, " s  echoed  message "), 6);
    ASSERT_CONTAINS(client->out.text, "\n6 sent: 6 echoed, 0 busy, 0 failed in ");
    cr_assert_geq(strtod(client->out.text + strlen("#1"), NULL), 0.020);
}

static void assert_verdict(const char *reply, int status, const char *verdict)
{
    unsigned port;
    int listener = loopback_listen(&port);
    struct process *client = START("echo-client", "--port", DECIMAL(port), "--count", "1");
    int fd = loopback_accept(listener);
    free(loopback_receive_all(fd, NULL));
    loopback_send_text(fd, reply);
    close(fd);
    ASSERT_EXIT(client, status);
    ASSERT_CONTAINS(client->out.text, verdict);
}

Test(echo_client, it_tells_a_busy_line_from_a_broken_reply)
{
    assert_verdict("太忙了\n", 0, "busy    太忙了\n1 sent: 0 echoed, 1 busy, 0 failed");
    assert_verdict("\033[2Jbusy\n", 0, "busy    ?[2Jbusy\n");
    assert_verdict("", 1, "without a whole reply\n1 sent: 0 echoed, 0 busy, 1 failed");
    assert_verdict("messa", 1, "without a whole reply");
    char endless[5000] = "";
    memset(endless, '\n', sizeof endless - 1);
    assert_verdict(endless, 1, strerror(EMSGSIZE));
}

Test(echo_client, it_reports_a_server_that_is_not_there)
{
    struct process *client = RUN("echo-client", "--port", DECIMAL(loopback_reserve_port()));
    ASSERT_EXIT(client, 1);
    cr_assert_eq(count_occurrences(client->out.text, "cannot connect: Connection refused"), 6);
}

static void assert_times_out(unsigned port, const char *option, const char *message)
{
    struct process *client =
        RUN("echo-client", "--port", DECIMAL(port), "--count", "1", option, "100ms");
    ASSERT_EXIT(client, 1);
    ASSERT_CONTAINS(client->out.text, message);
    ASSERT_CONTAINS(client->out.text, strerror(ETIMEDOUT));
}

Test(echo_client, it_gives_up_on_a_reply)
{
    unsigned port;
    loopback_listen(&port);
    assert_times_out(port, "--read-timeout", "failed  cannot ");
}

Test(echo_client, it_gives_up_on_connecting)
{
    /* With its backlog full, a listener ignores further attempts. */
    unsigned port;
    cr_assert_eq(listen(loopback_listen(&port), 0), 0);
    loopback_connect(port);
    assert_times_out(port, "--connect-timeout", "cannot connect: ");
}

/* This is also the test of both programs with nothing but their defaults. */
Test(echo_client, the_demo_serves_five_and_tells_the_sixth_that_it_is_busy)
{
    struct process *demo = RUN("sh", SOURCE_DIR "/examples/echo/demo.sh", BUILD_DIR);
    ASSERT_EXIT(demo, 0);
    ASSERT_CONTAINS(demo->out.text, "busy    " BUSY_LINE);
    ASSERT_CONTAINS(demo->out.text, "accepted=5 rejected=1 completed=5 failed=0 ");
    const char *summary = "6 sent: 5 echoed, 1 busy, 0 failed in ";
    ASSERT_CONTAINS(demo->out.text, summary);
    /* The fifth waits for a thread and then for its own work. */
    cr_assert_geq(strtod(strstr(demo->out.text, summary) + strlen(summary), NULL), 4.0);
}
