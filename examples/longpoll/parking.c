#include "longpoll/parking.h"

#include "service/must.h"

struct parked {
    struct parking *parking;
    struct request *request;
    tpool_future *timer; /* the request owns it */
    group_set changed;
    LIST_ENTRY(parked) link;
};

void reply_with_changes(struct request *request, group_set changed)
{
    json_t *names = must_have(json_array());
    for (int group = 0; group < GROUP_COUNT; group++)
        if (changed & (1u << group))
            json_array_append_new(names, json_string(group_names[group]));
    request_reply(
        request, MHD_HTTP_OK,
        json_pack("{si,ss,so}", "code", CODE_SUCCESS, "message", "success", "data", names));
}

static int end_wait(void *parked)
{
    (void)parked;
    return 0;
}

/* The reply is sent from done, because the pool calls that exactly once whether the time runs out,
 * a change or a hang-up comes first, or a shutdown cancels the timer. */
static void answer(void *arg, tpool_status outcome, int result)
{
    (void)outcome, (void)result;
    struct parked *parked = arg;
    pthread_mutex_lock(&parked->parking->lock);
    LIST_REMOVE(parked, link);
    pthread_mutex_unlock(&parked->parking->lock);
    reply_with_changes(parked->request, parked->changed);
    free(parked);
}

void parking_open(struct parking *parking, unsigned limit, tpool_duration hold)
{
    *parking = (struct parking){.hold = hold, .lock = PTHREAD_MUTEX_INITIALIZER};
    parking->pool = must_start_pool(&(tpool_config){
        .core_threads = 1,
        .queue_capacity = limit,
        .max_timers = limit,
        .factory.name = "longpoll",
    });
}

void parking_add(struct parking *parking, struct request *request)
{
    struct parked *parked = must_have(malloc(sizeof *parked));
    *parked = (struct parked){.parking = parking, .request = request};
    tpool_task task = {.run = end_wait, .arg = parked, .done = answer};
    request_defer(request);

    pthread_mutex_lock(&parking->lock);
    tpool_status status = tpool_schedule(parking->pool, &task,
                                         &(tpool_timer){.delay = parking->hold}, &parked->timer);
    if (status == TPOOL_OK) {
        LIST_INSERT_HEAD(&parking->list, parked, link);
        request_run_on_hangup(request, parked->timer);
    }
    pthread_mutex_unlock(&parking->lock);

    if (status != TPOOL_OK) {
        free(parked);
        request_refuse(
            request, MHD_HTTP_SERVICE_UNAVAILABLE,
            json_string(status == TPOOL_FULL ? "too many parked clients" : tpool_strerror(status)));
    }
}

void parking_wake_all(struct parking *parking, group_set changed)
{
    pthread_mutex_lock(&parking->lock);
    for (struct parked *parked = LIST_FIRST(&parking->list); parked;
         parked = LIST_NEXT(parked, link)) {
        parked->changed |= changed;
        tpool_future_run_now(parked->timer);
    }
    pthread_mutex_unlock(&parking->lock);
}

void parking_close(struct parking *parking)
{
    tpool_free(parking->pool);
}
