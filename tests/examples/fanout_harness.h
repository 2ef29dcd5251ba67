/* What fanout's tests share: a scripted HTTP server, and a reader of fanout's output. */
#ifndef TESTS_EXAMPLES_FANOUT_HARNESS_H
#define TESTS_EXAMPLES_FANOUT_HARNESS_H

#include "loopback.h"
#include "process.h"

#define FANOUT_SUITE(name) SUITE(name, .fini = scripted_stop)

struct exchange {
    int fd;
    const char *request; /* the request line and headers */
    const char *path;
    long number; /* of this request among all that the server has had, from 1 */
};

/* Runs on a thread of the server, so it must not assert. It returns what to send before the
 * connection is closed. */
typedef const char *script_fn(const struct exchange *exchange);

/* A test has one server. */
struct scripted_server {
    unsigned port;
    counter requests;
    counter peak; /* most requests that had arrived and were not yet being answered */
};
extern struct scripted_server scripted;

void scripted_start(script_fn *script);
void scripted_stop(void);

/* For scripts. */
#define REPLY(status, fields) "HTTP/1.1 " #status " \r\n" fields "Content-Length: 0\r\n\r\n"
bool exchange_is(const struct exchange *exchange, const char *path);
bool exchange_send(const struct exchange *exchange, const char *text);
/* Sends text, and then nothing until the client has closed. */
const char *exchange_stall(const struct exchange *exchange, const char *text);
/* A script: 200, with the path as the body. */
script_fn reply_with_path;

/* Replaces each '@' with "http://127.0.0.1:PORT". The result lasts until the next call. */
const char *urls_at(unsigned port, const char *text);
/* The lines "@/0", "@/1"... for the scripted server. */
const char *numbered_urls(size_t count);

/* FANOUT("@/a\n@/b", "--retries", "0") starts it on those URLs of the scripted server. */
#define FANOUT_ON(urls, ...)                                                                       \
    process_start(&(struct launch){.argv = ARGV("fanout", "-", __VA_ARGS__), .input = (urls)})
#define FANOUT(urls, ...) FANOUT_ON(urls_at(scripted.port, (urls)), __VA_ARGS__)

/* Checks the exit status and the whole output. In expected, '@' is as in urls_at, and '*' stands
 * for any number of milliseconds. */
void fanout_expect(struct process *fanout, int status, const char *expected);

#endif
