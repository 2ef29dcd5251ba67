#include "service/http_client.h"

#include "common/clock.h"
#include "common/options.h"
#include "service/must.h"

#include <limits.h>
#include <string.h>

#define CONNECT_TIMEOUT_MS 10000L
#define DAY_IN_SECONDS 86400

/* curl_easy_perform cannot be woken from another thread, but a multi handle can. */
struct client {
    CURL *easy;
    CURLM *multi;
};

struct sink {
    FILE *out; /* NULL drops the bytes */
    size_t room;
};

static void close_client(void *worker_data, void *context)
{
    (void)context;
    struct client *client = worker_data;
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
    free(client);
}

static int open_client(void **worker_data, void *context)
{
    struct client *client = must_have(malloc(sizeof *client));
    *client = (struct client){curl_easy_init(), curl_multi_init()};
    if (!client->easy || !client->multi) {
        close_client(client, context);
        return -1;
    }
    *worker_data = client;
    return 0;
}

tpool_thread_factory http_client_threads(const char *name)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK)
        log_fatal("cannot start libcurl: %s", curl_easy_strerror(code));
    return (tpool_thread_factory){
        .name = name, .on_thread_start = open_client, .on_thread_exit = close_client};
}

void http_require_url(const char *url)
{
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        options_fail("the URL '%s' must start with http:// or https://", url);
    CURLU *parsed = must_have(curl_url());
    CURLUcode code = curl_url_set(parsed, CURLUPART_URL, url, 0);
    curl_url_cleanup(parsed);
    if (code != CURLUE_OK)
        options_fail("bad URL '%s': %s", url, curl_url_strerror(code));
}

static size_t on_reply_bytes(char *bytes, size_t one, size_t size, void *context)
{
    struct sink *sink = context;
    if (!sink->out)
        return size;
    if (size > sink->room)
        return 0;
    sink->room -= size;
    return fwrite(bytes, one, size, sink->out);
}

static void wake(void *multi)
{
    curl_multi_wakeup(multi);
}

static CURLcode perform(struct client *client)
{
    tpool_on_stop(wake, client->multi);
    int running = curl_multi_add_handle(client->multi, client->easy) == CURLM_OK;
    while (running && !tpool_stop_requested() &&
           curl_multi_perform(client->multi, &running) == CURLM_OK)
        if (running)
            curl_multi_poll(client->multi, NULL, 0, INT_MAX, NULL);
    tpool_on_stop(NULL, NULL);

    int unread;
    CURLMsg *end = curl_multi_info_read(client->multi, &unread);
    CURLcode code = end ? end->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(client->multi, client->easy);
    return code;
}

static void read_outcome(CURL *easy, CURLcode code, struct http_reply *reply)
{
    if (code == CURLE_OK) {
        curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &reply->status);
        snprintf(reply->summary, sizeof reply->summary, "HTTP %ld", reply->status);
        /* A date in the past comes out negative, and nothing bounds a number. */
        curl_off_t seconds = 0;
        curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &seconds);
        if (seconds > 0)
            reply->retry_after = (seconds < DAY_IN_SECONDS ? seconds : DAY_IN_SECONDS) * SECOND;
    } else if (code == CURLE_WRITE_ERROR) {
        snprintf(reply->summary, sizeof reply->summary, "the reply is too long");
    } else if (!reply->summary[0]) {
        snprintf(reply->summary, sizeof reply->summary, "%s", curl_easy_strerror(code));
    }
}

struct http_reply http_send(const struct http_call *call)
{
    struct client *client = tpool_worker_data();
    struct http_reply reply = {0};
    struct sink sink = {.room = call->max_reply};
    if (call->max_reply > 0)
        sink.out = must_have(open_memstream(&reply.body, &reply.size));
    struct curl_slist *headers = NULL;
    for (const char *const *line = call->headers; line && *line; line++)
        headers = must_have(curl_slist_append(headers, *line));

    CURL *easy = client->easy;
    curl_easy_setopt(easy, CURLOPT_URL, call->url);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(call->timeout / MILLISECOND));
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_reply_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &sink);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, reply.summary);
    if (call->body.bytes) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE, (long)call->body.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, call->body.bytes);
    }
    read_outcome(easy, perform(client), &reply);

    /* The options point into this frame. Connections and TLS sessions survive a reset. */
    curl_easy_reset(easy);
    curl_slist_free_all(headers);
    if (sink.out)
        fclose(sink.out);
    return reply;
}
