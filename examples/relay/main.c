/* relay: stores the records that a vendor pushes, and forwards them without making it wait.
 *
 * The HTTP thread checks a request and hands it to a pool of one thread, which waits for the disk
 * and replies. Forwarding has a pool of its own, so a slow receiver delays no reply. */
#include "common/clock.h"
#include "common/stop.h"
#include "relay/forward.h"
#include "service/http_client.h"
#include "service/http_server.h"
#include "service/must.h"

#define MAX_WAITING_REQUESTS 1000

/* The "code" of a reply. */
enum {
    CODE_SUCCESS = 0,
    CODE_RELAY_FAULT = 1,
    CODE_BAD_REQUEST = 2
};

struct relay {
    const char *field_names[FIELD_COUNT];
    tpool *storage;
    struct forwarder forwarder;
};

/* A request on its way through the storage pool. */
struct job {
    struct relay *relay;
    struct request *request;
    struct record record;
};

static json_t *describe(unsigned status, json_t *message)
{
    int code = status < 400 ? CODE_SUCCESS : status < 500 ? CODE_BAD_REQUEST : CODE_RELAY_FAULT;
    return json_pack("{sb,si,so}", "success", code == CODE_SUCCESS, "code", code, "msg", message);
}

static int reply_with_result(struct request *request, enum store_result result, const char *success)
{
    const struct {
        unsigned status;
        const char *message;
    } replies[] = {
        [STORE_OK] = {MHD_HTTP_OK, success},
        [STORE_OUTDATED] = {MHD_HTTP_OK, "ignored: a newer update of this id is stored"},
        [STORE_NOT_FOUND] = {MHD_HTTP_NOT_FOUND, "no record has this id"},
        [STORE_FULL] = {MHD_HTTP_SERVICE_UNAVAILABLE, "the backlog is full; nothing was stored"},
        [STORE_FAILED] = {MHD_HTTP_SERVICE_UNAVAILABLE, "the database failed"},
    };
    unsigned status = replies[result].status;
    request_reply(request, status, describe(status, json_string(replies[result].message)));
    return result == STORE_FAILED;
}

static int save_record(void *arg)
{
    struct job *job = arg;
    struct forwarder *forwarder = &job->relay->forwarder;
    struct receipt receipt;
    enum store_result result = store_put(forwarder->store, &job->record, &receipt);
    if (result == STORE_OK && receipt.first_in_line)
        forwarder_deliver(forwarder, job->record.fields[FIELD_ID]);
    return reply_with_result(job->request, result,
                             receipt.unordered ? "stored in order of arrival: its time and the "
                                                 "last are not both numbers or both dates"
                                               : "stored");
}

static int load_record(void *arg)
{
    struct job *job = arg;
    char *body;
    enum store_result result =
        store_get(job->relay->forwarder.store, request_tail(job->request), &body);
    if (result != STORE_OK)
        return reply_with_result(job->request, result, NULL);
    request_reply_text(job->request, MHD_HTTP_OK, body);
    return 0;
}

static void end_job(void *arg, tpool_status outcome, int result)
{
    (void)result;
    struct job *job = arg;
    if (outcome != TPOOL_OK && outcome != TPOOL_FAILED)
        request_refuse(job->request, MHD_HTTP_SERVICE_UNAVAILABLE,
                       message_format("nothing was done: %s", tpool_strerror(outcome)));
    record_free(&job->record);
    free(job);
}

static void start_job(tpool_fn run, struct job contents)
{
    struct job *job = must_have(malloc(sizeof *job));
    *job = contents;
    request_defer(job->request);
    tpool_status status = tpool_submit(
        job->relay->storage, &(tpool_task){.run = run, .arg = job, .done = end_job}, NULL);
    if (status != TPOOL_OK)
        end_job(job, status, 0);
}

static void post_record(struct request *request, void *relay)
{
    struct job job = {.relay = relay, .request = request};
    json_t *problem = record_parse(&job.record, request_body(request), job.relay->field_names);
    if (problem) {
        record_free(&job.record);
        request_refuse(request, MHD_HTTP_BAD_REQUEST, problem);
    } else {
        start_job(save_record, job);
    }
}

static void get_record(struct request *request, void *relay)
{
    start_job(load_record, (struct job){.relay = relay, .request = request});
}

static void write_metric(FILE *out, const char *name, const char *type, const char *help,
                         long long value)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n%s %lld\n", name, help, name, type, name, value);
}

static void write_metrics(FILE *out, void *context)
{
    struct relay *relay = context;
    struct store_counts counts = store_count(relay->forwarder.store);
    write_metric(out, "relay_backlog", "gauge", "Updates acknowledged and not yet forwarded.",
                 counts.backlog);
    write_metric(out, "relay_refused", "gauge", "Updates kept because the receiver refused them.",
                 counts.refused);
    write_metric(out, "relay_delivered_total", "counter", "Updates that the receiver accepted.",
                 relay->forwarder.delivered);
}

static const char *parse_options(struct relay *relay, struct http_service *service, int argc,
                                 char **argv)
{
    const char *path = NULL;
    struct forwarder *forwarder = &relay->forwarder;
    const char **names = relay->field_names;
    const struct option_spec options[] = {
        {"db", "FILE", "SQLite database, created if missing", .string = &path, .required = true},
        {"forward", "URL", "where to POST each record", .string = &forwarder->url,
         .required = true},
        HTTP_SERVICE_OPTIONS(*service),
        {"threads", "N", "forwards at once", .count = &forwarder->threads, .min = 1, .max = 500},
        {"queue", "N", "further updates that may wait; more get 503", .count = &forwarder->queue,
         .max = 1000000},
        {"timeout", "DURATION", "limit on one forward", .duration = &forwarder->timeout,
         .min = MILLISECOND},
        {"backoff", "DURATION", "wait before the first retry; it doubles",
         .duration = &forwarder->backoff, .min = MILLISECOND},
        {"max-backoff", "DURATION", "longest wait, even if Retry-After asks for more",
         .duration = &forwarder->max_backoff, .min = MILLISECOND},
        {"id-field", "NAME", "the record's identifier", .string = &names[FIELD_ID]},
        {"type-field", "NAME", "the record's type", .string = &names[FIELD_TYPE]},
        {"updated-at-field", "NAME", "the record's time", .string = &names[FIELD_UPDATED_AT]},
        {0},
    };
    options_parse(&(struct command){"relay", "Store JSON records and forward them, in order.",
                                    .options = options,
                                    .epilogue = "A record may have up to 1 MiB."},
                  argc, argv);
    http_require_url(forwarder->url);
    return path;
}

int main(int argc, char **argv)
{
    static const struct route routes[] = {
        {"POST", "/records", post_record, MAX_RECORD_BYTES},
        {"GET", "/records/", get_record, 0},
        {0},
    };
    struct relay relay = {
        .field_names = {"id", "type", "updated_at"},
        .forwarder = {.threads = 20,
                      .queue = 2000,
                      .timeout = 30 * SECOND,
                      .backoff = 200 * MILLISECOND,
                      .max_backoff = 30 * SECOND},
    };
    struct forwarder *forwarder = &relay.forwarder;
    struct http_service service = {
        .host = "127.0.0.1",
        .port = 8080,
        .routes = routes,
        .describe_error = describe,
        .write_metrics = write_metrics,
        .context = &relay,
    };
    const char *path = parse_options(&relay, &service, argc, argv);

    int stop_fd = stop_watch_signals();
    struct http_server *http = http_server_open(&service);
    forwarder->store = store_open(path, (size_t)forwarder->threads + forwarder->queue);
    forwarder_start(forwarder);
    relay.storage = must_start_pool(&(tpool_config){
        .core_threads = 1,
        .queue_capacity = MAX_WAITING_REQUESTS,
        .measure_times = true,
        .factory.name = "storage",
    });
    service.pools = (tpool *[]){relay.storage, forwarder->pool};
    service.pool_count = 2;

    http_server_run(http, stop_fd);

    tpool_shutdown_now(relay.storage);
    tpool_free(relay.storage);
    http_server_finish(http);
    forwarder_stop(forwarder);
    store_close(forwarder->store);
    return 0;
}
