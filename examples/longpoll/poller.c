#include "longpoll/poller.h"

#include "service/must.h"

#include <string.h>

/* Written again as JSON, a group can outgrow its published text: 1e14 takes 17 bytes. */
#define MAX_REPLY_BYTES (MAX_GROUP_BYTES * GROUP_COUNT * 4)

/* Takes the "data" of a successful reply. Returns NULL or a message. */
typedef json_t *reader(struct poller *poller, const json_t *data);

static json_t *read_reply(struct poller *poller, const struct http_reply *reply, reader *read_data)
{
    if (reply->status != 200)
        return message_format("%s", reply->summary);
    json_t *problem;
    json_t *envelope = document_parse((struct text){reply->body, reply->size}, &problem);
    if (!envelope)
        return problem;
    const char *message = json_string_value(json_object_get(envelope, "message"));
    if (json_integer_value(json_object_get(envelope, "code")) == CODE_SUCCESS)
        problem = read_data(poller, json_object_get(envelope, "data"));
    else
        problem = message_format("the server refused: %s", message ? message : "no message");
    json_decref(envelope);
    return problem;
}

static json_t *call(struct poller *poller, const char *path, const char *form, reader *read_data)
{
    char *url;
    if (asprintf(&url, "%s%s", poller->server, path) < 0)
        url = NULL;
    struct http_reply reply = http_send(&(struct http_call){
        .url = must_have(url),
        .body = {form, form ? strlen(form) : 0},
        .timeout = poller->timeout,
        .max_reply = MAX_REPLY_BYTES,
    });
    json_t *problem = read_reply(poller, &reply, read_data);
    free(reply.body);
    free(url);
    return problem;
}

static json_t *read_groups(struct poller *poller, const json_t *groups)
{
    for (int group = 0; group < GROUP_COUNT; group++) {
        if (!(poller->stale & (1u << group)))
            continue;
        const char *md5;
        json_int_t modified;
        json_t *data;
        if (json_unpack(json_object_get(groups, group_names[group]), "{ss,sI,so}", "md5", &md5,
                        "lastModifyTime", &modified, "data", &data) != 0 ||
            strlen(md5) != MD5_LENGTH || strspn(md5, "0123456789abcdefABCDEF") != MD5_LENGTH ||
            modified < 0 || !json_is_array(data))
            return message_format("the reply has no usable %s", group_names[group]);
        struct version *seen = &poller->seen[group];
        memcpy(seen->md5, md5, sizeof seen->md5);
        seen->modified = modified;
        poller->stale &= ~(1u << group);
        poller->on_fetched(group, seen, data);
    }
    return NULL;
}

static json_t *fetch(struct poller *poller)
{
    char path[GROUP_COUNT * 32] = "/configs/fetch";
    for (int group = 0; group < GROUP_COUNT; group++) {
        size_t used = strlen(path);
        if (poller->stale & (1u << group))
            snprintf(path + used, sizeof path - used, "%cgroupKeys=%s",
                     strchr(path, '?') ? '&' : '?', group_names[group]);
    }
    return call(poller, path, NULL, read_groups);
}

static json_t *read_changes(struct poller *poller, const json_t *names)
{
    if (!json_is_array(names))
        return message_format("the reply has no list of groups");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        int group = name ? group_find(name) : -1;
        if (group >= 0)
            poller->stale |= 1u << group;
    }
    return NULL;
}

static json_t *await_changes(struct poller *poller)
{
    char form[GROUP_COUNT * 80] = "";
    for (int group = 0; group < GROUP_COUNT; group++) {
        size_t used = strlen(form);
        snprintf(form + used, sizeof form - used, "%s%s=%s,%lld", used ? "&" : "",
                 group_names[group], poller->seen[group].md5, poller->seen[group].modified);
    }
    return call(poller, "/configs/listener", form, read_changes);
}

json_t *poller_step(struct poller *poller)
{
    return poller->stale ? fetch(poller) : await_changes(poller);
}
