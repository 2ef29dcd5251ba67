/* The latest record for each id, and the outbox of updates still to forward. Any thread may call.
 * A change is on disk before its call returns. A call that fails logs why and changes nothing. */
#ifndef RELAY_STORE_H
#define RELAY_STORE_H

#include "relay/record.h"

struct store;

enum store_result {
    STORE_OK,
    STORE_NOT_FOUND,
    STORE_OUTDATED, /* the stored record has a later updated_at */
    STORE_FULL,
    STORE_FAILED
};

struct receipt {
    bool first_in_line; /* the outbox had nothing for this id, so the caller starts its delivery */
    bool unordered;     /* updated_at could not be compared with the stored one */
};

struct update {
    char *idempotency_key;
    char *body;
};

struct store_counts {
    long long backlog, refused; /* rows of the outbox, and of the refused table */
};

/* Exits with a message if it cannot. */
struct store *store_open(const char *path, size_t max_backlog);
void store_close(struct store *store);

/* Saves a record and adds it to the outbox, both or neither. */
enum store_result store_put(struct store *store, const struct record *record,
                            struct receipt *receipt);

/* With STORE_OK, the caller frees *body. */
enum store_result store_get(struct store *store, const char *id, char **body);

/* The id's oldest update in the outbox. With STORE_OK, the caller frees both of its strings. */
enum store_result store_peek(struct store *store, const char *id, struct update *update);

/* Takes that update out of the outbox, and keeps it as refused if refusal, an HTTP status, is not
 * 0. With STORE_OK, *more says whether the id has another. */
enum store_result store_settle(struct store *store, const char *id, long refusal, bool *more);

/* Visits each id in the outbox once, oldest first. For starting up: it exits if it fails. */
void store_each_waiting_id(struct store *store, void (*visit)(const char *id, void *context),
                           void *context);

/* It never waits for the disk. */
struct store_counts store_count(struct store *store);

#endif
