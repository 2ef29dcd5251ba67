/* What the tests of the relay share. A test has one database, and forwards to the peer. */
#ifndef TESTS_EXAMPLES_RELAY_SUPPORT_H
#define TESTS_EXAMPLES_RELAY_SUPPORT_H

#include "service_peer.h"

/* Retries come quickly. Later options override these. */
#define RELAY                                                                                      \
    "relay", "--port", "0", "--db", relay_database(), "--forward", peer_url(), "--backoff", "2ms", \
        "--max-backoff", "20ms"

/* The update of device "d<id>" with a number as its time. */
#define RECORD(id, time) TEXT("{\"id\":\"d%d\",\"type\":\"meter\",\"updated_at\":%d}", (id), (time))
#define STORED "{\"success\":true,\"code\":0,\"msg\":\"stored\"}"

/* The path of the test's database. It skips the test if the relay was not built. */
const char *relay_database(void);

/* Every suite's fini. */
void relay_remove_database(void);

/* Runs SQL on the database with the sqlite3 program, and returns what that prints. */
const char *relay_sql(const char *sql);

struct answer relay_post(const struct process *relay, const char *record);

/* Posts the times 1 to updates for the ids below ids. All must be stored. */
void relay_post_many(const struct process *relay, int ids, int updates);

void relay_await_empty_backlog(const struct process *relay);

/* A script for the peer. */
struct peer_reply relay_accept_all(const char *request, size_t number);

#endif
