/* A scripted HTTP server inside the test, for a service to call. A test has one, and its log lasts
 * across stops. It refuses connections until it is started. */
#ifndef TESTS_EXAMPLES_SERVICE_PEER_H
#define TESTS_EXAMPLES_SERVICE_PEER_H

#include "service_support.h"

struct peer_reply {
    int status;         /* 0 hangs up instead */
    const char *header; /* optional: one line with its CRLF */
    const char *body;   /* optional */
};

/* Runs on one of the peer's threads, and may block. number counts the requests from 0. */
typedef struct peer_reply peer_script(const char *request, size_t number);

struct peer_entry {
    char *request;
    const char *body;
    int64_t time; /* when it arrived */
    int status;   /* of the reply, once the script has returned */
};

/* Valid until the test ends. */
const char *peer_url(void);

void peer_start(peer_script *script);

/* Closes every connection, once the running scripts have returned. */
void peer_stop(void);

size_t peer_request_count(void);
size_t peer_connection_count(void);
struct peer_entry peer_entry(size_t number);

#endif
