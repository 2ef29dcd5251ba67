#include "relay/forward.h"

#include "common/backoff.h"
#include "common/clock.h"
#include "service/http_client.h"
#include "service/must.h"

#include <string.h>

#define STOP_GRACE SECOND

struct delivery {
    struct forwarder *forwarder;
    bool finished;
    unsigned failures; /* of the current update */
    tpool_duration delay;
    char id[];
};

static bool is_refusal(long status)
{
    bool blames_the_url = status == 401 || status == 405 || status == 407;
    bool asks_for_retry = status == 408 || status == 425 || status == 429;
    return status / 100 == 4 && !blames_the_url && !asks_for_retry;
}

static struct http_reply post(const struct forwarder *forwarder, const struct update *update)
{
    /* The key also covers libcurl, which sends a POST again if a reused connection was dead. */
    char key[80];
    snprintf(key, sizeof key, "Idempotency-Key: %s", update->idempotency_key);
    return http_send(&(struct http_call){
        .url = forwarder->url,
        .body = {update->body, strlen(update->body)},
        .headers = (const char *[]){"Content-Type: application/json", key, NULL},
        .timeout = forwarder->timeout,
    });
}

static int plan_retry(struct delivery *delivery, const char *cause, tpool_duration retry_after)
{
    struct forwarder *forwarder = delivery->forwarder;
    if (!tpool_stop_requested() && log_limit_allows(&forwarder->failures, 10 * SECOND))
        log_line("cannot forward, will retry: %s", cause);
    delivery->delay = backoff_delay(forwarder->backoff, forwarder->max_backoff,
                                    ++delivery->failures, retry_after);
    return -1;
}

static int send_oldest(void *arg)
{
    struct delivery *delivery = arg;
    struct forwarder *forwarder = delivery->forwarder;
    struct update update;
    if (store_peek(forwarder->store, delivery->id, &update) != STORE_OK)
        return plan_retry(delivery, "the outbox cannot be read", 0);
    struct http_reply reply = post(forwarder, &update);
    free(update.idempotency_key);
    free(update.body);

    long refusal = is_refusal(reply.status) ? reply.status : 0;
    if (reply.status / 100 != 2 && !refusal)
        return plan_retry(delivery, reply.summary, reply.retry_after);
    /* If the next update went first, a restart would send this one again after it. */
    bool more;
    if (store_settle(forwarder->store, delivery->id, refusal, &more) != STORE_OK)
        return plan_retry(delivery, "the outbox cannot be written", 0);

    if (!refusal)
        forwarder->delivered++;
    else if (log_limit_allows(&forwarder->refusals, 10 * SECOND))
        log_line("a record was refused with %s, and is kept in the table 'refused'", reply.summary);
    delivery->finished = !more;
    delivery->failures = 0;
    delivery->delay = 0;
    return 0;
}

/* A timer even with no delay: on a full pool it waits its turn, where a submit would be refused.
 * That happens after a restart with a smaller queue. */
static void carry_on(void *arg, tpool_status outcome, int result)
{
    (void)outcome, (void)result;
    struct delivery *delivery = arg;
    tpool_task task = {.run = send_oldest, .arg = delivery, .done = carry_on};
    if (delivery->finished || !must_schedule(delivery->forwarder->pool, &task, delivery->delay))
        free(delivery);
}

void forwarder_deliver(struct forwarder *forwarder, const char *id)
{
    size_t size = strlen(id) + 1;
    struct delivery *delivery = must_have(calloc(1, sizeof *delivery + size));
    delivery->forwarder = forwarder;
    memcpy(delivery->id, id, size);
    carry_on(delivery, TPOOL_OK, 0);
}

static void resume_delivery(const char *id, void *forwarder)
{
    forwarder_deliver(forwarder, id);
}

void forwarder_start(struct forwarder *forwarder)
{
    forwarder->pool = must_start_pool(&(tpool_config){
        .core_threads = forwarder->threads,
        .queue_capacity = forwarder->queue,
        .measure_times = true,
        .factory = http_client_threads("forward"),
    });
    store_each_waiting_id(forwarder->store, resume_delivery, forwarder);
}

void forwarder_stop(struct forwarder *forwarder)
{
    tpool_shutdown_within(forwarder->pool, STOP_GRACE, TPOOL_FOREVER);
    tpool_free(forwarder->pool);
}
