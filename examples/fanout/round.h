/* One round: every URL is asked for, with retries, and the answers come back as a batch. */
#ifndef FANOUT_ROUND_H
#define FANOUT_ROUND_H

#include "http.h"
#include "settings.h"
#include "url_list.h"

/* What every round uses. */
struct job {
    struct settings settings;
    struct url_list list;
    struct http_options http;
    tpool *workers;
};

struct answer {
    unsigned attempts;             /* 0: never sent */
    tpool_duration elapsed;        /* from the start of the first attempt to the end of the last */
    struct http_response response; /* of the last attempt */
};

struct batch {
    const struct url *urls;
    struct answer *answers; /* one for each URL */
    size_t count;
    tpool_duration elapsed;
    bool paused; /* the --pause-on status was seen */
};

/* Returns once no request is left. Shutting the workers down with tpool_shutdown_now ends it
 * early. */
struct batch round_run(const struct job *job);
void batch_free(struct batch *batch);

#endif
