/* HTTP requests from a pool's tasks, with libcurl. Each worker keeps one handle, and so its
 * connections. A request ends at once when its task is asked to stop. */
#ifndef SERVICE_HTTP_CLIENT_H
#define SERVICE_HTTP_CLIENT_H

#include "service/json.h"

#include <curl/curl.h>
#include <tpool.h>

struct http_call {
    const char *url;
    struct text body;           /* with bytes it is a POST, by default of a form; else a GET */
    const char *const *headers; /* optional; NULL ends the list */
    tpool_duration timeout;     /* for the whole call */
    size_t max_reply;           /* a longer reply fails the call; 0 drops the reply's body */
};

struct http_reply {
    long status;                /* 0 if no whole reply came */
    tpool_duration retry_after; /* from 0 to a day */
    char *body;                 /* for the caller to free */
    size_t size;
    char summary[CURL_ERROR_SIZE]; /* "HTTP 503", or why there is no status */
};

/* The thread factory for a pool whose tasks call http_send. */
tpool_thread_factory http_client_threads(const char *name);

/* Exits with a usage error unless url is an http or https URL. */
void http_require_url(const char *url);

struct http_reply http_send(const struct http_call *call);

#endif
