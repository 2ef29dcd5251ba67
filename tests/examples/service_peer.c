#include "service_peer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>

/* Each serves one connection at a time, so there are more than the relay has workers. */
#define THREADS 24
#define MAX_ENTRIES 50000

static struct {
    unsigned port;
    char url[MAX_MESSAGE];
    peer_script *script;
    int listener, stop_pipe[2];
    pthread_t threads[THREADS];
    atomic_size_t connections;

    pthread_mutex_t lock; /* for the log */
    struct peer_entry log[MAX_ENTRIES];
    size_t count;
} peer;

const char *peer_url(void)
{
    if (peer.port == 0) {
        pthread_mutex_init(&peer.lock, NULL);
        peer.port = loopback_reserve_port();
        service_format(peer.url, "%s", URL(peer.port, "/peer"));
    }
    return peer.url;
}

static struct peer_reply log_and_answer(const char *request)
{
    char *copy = strdup(request);
    pthread_mutex_lock(&peer.lock);
    size_t number = peer.count++;
    if (!copy || number == MAX_ENTRIES)
        abort();
    peer.log[number] = (struct peer_entry){copy, strstr(copy, "\r\n\r\n") + 4, now(), 0};
    pthread_mutex_unlock(&peer.lock);

    struct peer_reply reply = peer.script(request, number);
    pthread_mutex_lock(&peer.lock);
    peer.log[number].status = reply.status;
    pthread_mutex_unlock(&peer.lock);
    return reply;
}

static void serve_connection(int fd, struct net_limit limit)
{
    for (char request[MAX_MESSAGE]; service_receive(fd, request, limit);) {
        struct peer_reply reply = log_and_answer(request);
        const char *body = reply.body ? reply.body : "";
        const char *response =
            TEXT("HTTP/1.1 %d Scripted\r\n%sContent-Length: %zu\r\n\r\n%s", reply.status,
                 reply.header ? reply.header : "", strlen(body), body);
        if (reply.status == 0 || net_write(fd, response, strlen(response), limit) != 0)
            return;
    }
}

static void *serve(void *unused)
{
    struct net_limit limit = {.deadline = NO_DEADLINE, .cancel_fd = peer.stop_pipe[0]};
    while (net_wait(peer.listener, POLLIN, limit) == 0) {
        int fd = net_accept(peer.listener);
        if (fd < 0)
            continue;
        peer.connections++;
        serve_connection(fd, limit);
        close(fd);
    }
    return unused;
}

void peer_start(peer_script *script)
{
    peer_url();
    peer.script = script;
    peer.listener = net_listen(LOOPBACK, peer.port);
    cr_assert_geq(peer.listener, 0, "cannot listen: %s", strerror(errno));
    cr_assert_eq(pipe2(peer.stop_pipe, O_CLOEXEC), 0);
    for (int i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&peer.threads[i], NULL, serve, NULL), 0);
}

void peer_stop(void)
{
    cr_assert_eq(write(peer.stop_pipe[1], "", 1), 1);
    for (int i = 0; i < THREADS; i++)
        pthread_join(peer.threads[i], NULL);
    close(peer.listener);
    close(peer.stop_pipe[0]);
    close(peer.stop_pipe[1]);
}

size_t peer_request_count(void)
{
    pthread_mutex_lock(&peer.lock);
    size_t count = peer.count;
    pthread_mutex_unlock(&peer.lock);
    return count;
}

size_t peer_connection_count(void)
{
    return peer.connections;
}

struct peer_entry peer_entry(size_t number)
{
    EVENTUALLY(peer_request_count() > number);
    pthread_mutex_lock(&peer.lock);
    struct peer_entry entry = peer.log[number];
    pthread_mutex_unlock(&peer.lock);
    return entry;
}
