/* Sends several messages to the echo server at once, each on a thread of its own pool, and prints
 * the replies in the order that they arrive. */
#include "common/clock.h"
#include "common/log.h"
#include "common/net.h"
#include "common/options.h"
#include "echo/defaults.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <tpool.h>
#include <unistd.h>

#define REPLY_LIMIT 4096

struct settings {
    const char *host;
    unsigned port, count;
    int64_t connect_timeout, read_timeout;
};

struct request {
    const struct settings *settings;
    unsigned number;
    char message[32];
    char reply[REPLY_LIMIT + 1];
    size_t reply_size;
    const char *step; /* what it was doing last, for an error message */
    double seconds;
};

struct tally {
    unsigned echoed, busy, failed;
};

static struct settings parse_settings(int argc, char **argv)
{
    struct settings settings = {
        .host = ECHO_HOST,
        .port = ECHO_PORT,
        .count = 6,
        .connect_timeout = 10 * SECOND,
        .read_timeout = 50 * SECOND,
    };
    const struct option_spec options[] = {
        {"host", "HOST", "the server's address or name", .string = &settings.host},
        {"port", "PORT", "the server's port", .count = &settings.port, .min = 1,
         .max = NET_MAX_PORT},
        {"count", "N", "messages to send at once", .count = &settings.count, .min = 1,
         .max = TPOOL_THREAD_LIMIT},
        {"connect-timeout", "DURATION", "time allowed to connect",
         .duration = &settings.connect_timeout, .min = MILLISECOND},
        {"read-timeout", "DURATION", "time allowed for a reply", .duration = &settings.read_timeout,
         .min = MILLISECOND},
        {0},
    };
    const struct command command = {
        "echo-client",
        "Send messages to echo-server at once, and print each reply with its time.",
        options,
        .epilogue = "The exit status is 0 if every message got its echo or a busy line, else 1.",
    };
    options_parse(&command, argc, argv);
    return settings;
}

static int converse(struct request *request, int fd)
{
    struct net_limit limit = net_within(request->settings->read_timeout);
    request->step = "send";
    if (net_write(fd, request->message, strlen(request->message), limit) != 0)
        return errno;
    shutdown(fd, SHUT_WR);

    request->step = "read";
    while (request->reply_size <= REPLY_LIMIT) {
        ssize_t count = net_read(fd, request->reply + request->reply_size,
                                 sizeof request->reply - request->reply_size, limit);
        if (count <= 0)
            return count == 0 ? 0 : errno;
        request->reply_size += (size_t)count;
    }
    return EMSGSIZE;
}

/* The task. It returns 0 or an errno value. */
static int send_request(void *arg)
{
    struct request *request = arg;
    const struct settings *settings = request->settings;
    int64_t start = clock_now();
    request->step = "connect";
    int fd = net_connect(settings->host, settings->port, net_within(settings->connect_timeout));
    int error = fd < 0 ? errno : converse(request, fd);
    if (fd >= 0)
        close(fd);
    request->seconds = clock_seconds_since(start);
    return error;
}

/* Control characters from the network must not reach a terminal. */
static void print_reply(const char *verdict, const char *reply, size_t size)
{
    printf("%-6s  ", verdict);
    for (size_t i = 0; i < size; i++)
        putchar(iscntrl((unsigned char)reply[i]) ? '?' : reply[i]);
    putchar('\n');
}

static void report(const struct request *request, int error, struct tally *tally)
{
    size_t size = request->reply_size;
    printf("#%-2u %7.3f s  ", request->number, request->seconds);
    if (error != 0) {
        printf("failed  cannot %s: %s\n", request->step, net_strerror(error));
        tally->failed++;
    } else if (size == 0 || request->reply[size - 1] != '\n') {
        printf("failed  the server closed the connection without a whole reply\n");
        tally->failed++;
    } else if (size == strlen(request->message) &&
               memcmp(request->reply, request->message, size) == 0) {
        print_reply("echoed", request->reply, size - 1);
        tally->echoed++;
    } else {
        /* The server's operator chooses the busy message, so any other line counts as one. */
        print_reply("busy", request->reply, size - 1);
        tally->busy++;
    }
    fflush(stdout);
}

int main(int argc, char **argv)
{
    const struct settings settings = parse_settings(argc, argv);
    net_raise_descriptor_limit();

    const tpool_config config = {.core_threads = settings.count, .factory = {.name = "client"}};
    tpool *pool = NULL;
    tpool_group *group = NULL;
    struct request *requests = calloc(settings.count, sizeof *requests);
    if (!requests)
        log_fatal("out of memory");
    tpool_status status = tpool_new(&config, &pool);
    if (status == TPOOL_OK)
        status = tpool_prestart(pool); /* so that the messages really leave together */
    if (status == TPOOL_OK)
        status = tpool_group_new_with(&(tpool_group_config){.keep_results = true}, &group);

    int64_t start = clock_now();
    for (unsigned i = 0; i < settings.count && status == TPOOL_OK; i++) {
        struct request *request = &requests[i];
        request->settings = &settings;
        request->number = i + 1;
        snprintf(request->message, sizeof request->message, "message %u\n", request->number);
        tpool_task task = {.run = send_request, .arg = request, .group = group};
        status = tpool_submit(pool, &task, NULL);
    }
    if (status != TPOOL_OK)
        log_fatal("cannot send %u messages at once: %s", settings.count, tpool_strerror(status));

    struct tally tally = {0};
    for (tpool_result result; tpool_group_next(group, TPOOL_FOREVER, &result) == TPOOL_OK;)
        report(result.arg, result.result, &tally);
    printf("%u sent: %u echoed, %u busy, %u failed in %.3f s\n", settings.count, tally.echoed,
           tally.busy, tally.failed, clock_seconds_since(start));

    tpool_group_free(group);
    tpool_free(pool);
    free(requests);
    return tally.failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
