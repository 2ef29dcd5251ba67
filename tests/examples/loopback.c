#include "loopback.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/net.h"
#include "support/gate.h"

/* Reports only on failure, because every Criterion assertion costs a message to the runner. */
static ssize_t checked(ssize_t result, const char *action)
{
    int error = errno;
    if (result < 0)
        cr_assert_fail("cannot %s: %s", action, net_strerror(error));
    return result;
}

int loopback_connect(unsigned port)
{
    return (int)checked(net_connect(LOOPBACK, port, net_within(PATIENCE)), "connect");
}

int loopback_listen(unsigned *port)
{
    int listener = (int)checked(net_listen(LOOPBACK, 0), "listen");
    *port = net_local_port(listener);
    return listener;
}

int loopback_accept(int listener)
{
    checked(net_wait(listener, POLLIN, net_within(PATIENCE)), "wait for a connection");
    return (int)checked(net_accept(listener), "accept");
}

unsigned loopback_reserve_port(void)
{
    int fd = (int)checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket");
    int on = 1;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    checked(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "share a port");
    checked(bind(fd, (struct sockaddr *)&address, sizeof address), "reserve a port");
    return net_local_port(fd);
}

void loopback_send(int fd, const void *data, size_t size)
{
    checked(net_write(fd, data, size, net_within(PATIENCE)), "send");
}

void loopback_send_text(int fd, const char *text)
{
    loopback_send(fd, text, strlen(text));
}

static size_t receive_some(int fd, char *buffer, size_t size)
{
    return (size_t)checked(net_read(fd, buffer, size, net_within(PATIENCE)), "receive");
}

void loopback_receive(int fd, void *buffer, size_t size)
{
    for (size_t received = 0; received < size;) {
        size_t count = receive_some(fd, (char *)buffer + received, size - received);
        if (count == 0)
            cr_assert_fail("the stream ended after %zu of %zu bytes", received, size);
        received += count;
    }
}

void loopback_expect(int fd, const char *text)
{
    size_t size = strlen(text);
    char *received = strdup(text);
    loopback_receive(fd, received, size);
    if (memcmp(received, text, size) != 0)
        cr_assert_fail("received \"%s\", not \"%s\"", received, text);
    free(received);
}

char *loopback_receive_all(int fd, size_t *size)
{
    char *all;
    size_t total;
    FILE *stream = open_memstream(&all, &total);
    cr_assert_not_null(stream);
    char chunk[65536];
    for (size_t count; (count = receive_some(fd, chunk, sizeof chunk)) > 0;)
        fwrite(chunk, 1, count, stream);
    cr_assert_eq(fclose(stream), 0);
    if (size)
        *size = total;
    return all;
}

bool loopback_is_drained(unsigned port)
{
    FILE *sockets = fopen("/proc/net/tcp", "r");
    cr_assert_not_null(sockets);
    char address[16], line[256];
    snprintf(address, sizeof address, ":%04X ", port);
    bool drained = true;
    /* After the addresses come the state, 01 if connected, and the sizes of the two queues. */
    while (fgets(line, sizeof line, sockets))
        if (strstr(line, address) && strstr(line, " 01 ") &&
            !strstr(line, " 01 00000000:00000000 "))
            drained = false;
    fclose(sockets);
    return drained;
}
