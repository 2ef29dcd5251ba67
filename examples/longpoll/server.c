/* longpoll-server: publishes configuration, and tells waiting clients when it changes.
 *
 * No change is missed between comparing a client's digests and parking it, because one thread runs
 * both that handler and the one that publishes. */
#include "common/clock.h"
#include "common/stop.h"
#include "longpoll/configs.h"
#include "longpoll/parking.h"
#include "service/must.h"

#include <string.h>

#define MAX_FORM_BYTES 4096
#define GROUP_CHOICES "APP_AUTH, PLUGIN, RULE, SELECTOR or META_DATA"

struct server {
    struct config configs[GROUP_COUNT];
    struct parking parking;
};

static json_t *describe_error(unsigned status, json_t *message)
{
    int code = status == MHD_HTTP_OK ? CODE_ERROR : (int)status;
    return json_pack("{si,so,sn}", "code", code, "message", message, "data");
}

/* Soul reports a bad parameter with HTTP 200. */
static void refuse_parameter(struct request *request, const char *name, const char *value,
                             const char *expected)
{
    request_refuse(request, MHD_HTTP_OK,
                   message_format("%s must be %s, not '%.100s'", name, expected, value));
}

static void reply_with_configs(struct request *request, const struct server *server,
                               group_set groups)
{
    char *text = NULL;
    size_t size;
    FILE *out = must_have(open_memstream(&text, &size));
    fprintf(out, "{\"code\":%d,\"message\":\"success\",\"data\":", CODE_SUCCESS);
    char separator = '{';
    for (int group = 0; group < GROUP_COUNT; group++) {
        if (!(groups & (1u << group)))
            continue;
        const struct config *config = &server->configs[group];
        fprintf(out, "%c\"%s\":{\"md5\":\"%s\",\"lastModifyTime\":%lld,\"data\":%s}", separator,
                group_names[group], config->version.md5, config->version.modified, config->data);
        separator = ',';
    }
    fputs("}}", out);
    fclose(out);
    request_reply_text(request, MHD_HTTP_OK, must_have(text));
}

static void fetch(struct request *request, void *server)
{
    char *keys = request_parameter(request, "groupKeys");
    group_set groups = 0;
    char *rest = keys, *name;
    for (int group; (name = strsep(&rest, ",")) && (group = group_find(name)) >= 0;)
        groups |= 1u << group;
    if (name)
        refuse_parameter(request, "groupKeys", name, GROUP_CHOICES);
    else
        reply_with_configs(request, server, groups);
    free(keys);
}

/* Whether value has the form md5,lastModifyTime. */
static bool is_version(const char *value)
{
    const char *comma = strchr(value, ',');
    return comma && comma > value && comma[1] && !comma[1 + strspn(comma + 1, "0123456789")];
}

static void listen_for_changes(struct request *request, void *context)
{
    struct server *server = context;
    group_set changed = 0;
    for (int group = 0; group < GROUP_COUNT; group++) {
        char *value = request_parameter(request, group_names[group]);
        if (!is_version(value)) {
            refuse_parameter(request, group_names[group], value, "md5,lastModifyTime");
            free(value);
            return;
        }
        if (strcspn(value, ",") != MD5_LENGTH ||
            strncmp(value, server->configs[group].version.md5, MD5_LENGTH) != 0)
            changed |= 1u << group;
        free(value);
    }
    if (changed)
        reply_with_changes(request, changed);
    else
        parking_add(&server->parking, request);
}

static void publish(struct request *request, void *context)
{
    struct server *server = context;
    int group = group_find(request_tail(request));
    if (group < 0) {
        request_refuse(request, MHD_HTTP_NOT_FOUND,
                       message_format("the group must be " GROUP_CHOICES ", not '%.100s'",
                                      request_tail(request)));
        return;
    }
    json_t *problem;
    json_t *data = document_parse(request_body(request), &problem);
    if (json_is_array(data)) {
        group_set changed = config_publish(&server->configs[group], data) ? 1u << group : 0;
        if (changed)
            parking_wake_all(&server->parking, changed);
        reply_with_changes(request, changed);
    } else {
        request_refuse(request, MHD_HTTP_BAD_REQUEST,
                       data ? json_string("the body must be a JSON array") : problem);
    }
    json_decref(data);
}

/* Parked clients must leave some connections free, or nobody could publish or be told 503. */
static unsigned fit_to_descriptors(unsigned max_parked)
{
    unsigned capacity = http_server_capacity();
    unsigned most = capacity - capacity / 16;
    if (max_parked <= most)
        return max_parked;
    log_line("the limit on open files (ulimit -n) allows only %u parked clients", most);
    return most;
}

int main(int argc, char **argv)
{
    static const struct route routes[] = {
        {"GET", "/configs/fetch", fetch, 0},
        {"POST", "/configs/listener", listen_for_changes, MAX_FORM_BYTES},
        {"PUT", "/configs/", publish, MAX_GROUP_BYTES},
        {0},
    };
    struct server server;
    struct http_service service = {
        .host = "127.0.0.1",
        .port = 9095,
        .routes = routes,
        .describe_error = describe_error,
        .pools = &server.parking.pool,
        .pool_count = 1,
        .context = &server,
    };
    int64_t hold = 60 * SECOND;
    unsigned max_parked = 16000;
    const struct option_spec options[] = {
        HTTP_SERVICE_OPTIONS(service),
        {"hold", "DURATION", "how long a client waits for a change", .duration = &hold},
        {"max-parked", "N", "waiting clients; more get 503", .count = &max_parked, .min = 1},
        {0},
    };
    options_parse(&(struct command){"longpoll-server",
                                    "Serve configuration over Soul's HTTP long-poll protocol.",
                                    .options = options,
                                    .epilogue = "A published group may have up to 4 MiB."},
                  argc, argv);

    int stop_fd = stop_watch_signals();
    struct http_server *http = http_server_open(&service);
    for (int group = 0; group < GROUP_COUNT; group++)
        config_init(&server.configs[group]);
    parking_open(&server.parking, fit_to_descriptors(max_parked), hold);

    http_server_run(http, stop_fd);

    parking_close(&server.parking);
    http_server_finish(http);
    for (int group = 0; group < GROUP_COUNT; group++)
        config_free(&server.configs[group]);
    return 0;
}
