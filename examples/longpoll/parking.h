/* Requests that wait for a change. Each is a timer on a pool of one thread, and holds no thread. */
#ifndef LONGPOLL_PARKING_H
#define LONGPOLL_PARKING_H

#include "longpoll/protocol.h"
#include "service/http_server.h"

#include <sys/queue.h>

struct parking {
    tpool *pool;
    tpool_duration hold;
    pthread_mutex_t lock; /* for the list and its entries */
    LIST_HEAD(, parked) list;
};

void parking_open(struct parking *parking, unsigned limit, tpool_duration hold);

/* Answers the request at the next change or after the hold time, or with 503 past the limit. */
void parking_add(struct parking *parking, struct request *request);

void parking_wake_all(struct parking *parking, group_set changed);

/* Answers every parked request before it returns. */
void parking_close(struct parking *parking);

/* The listener's answer. */
void reply_with_changes(struct request *request, group_set changed);

#endif
