#include "relay/store.h"

#include "common/clock.h"
#include "relay/database.h"
#include "service/must.h"

#include <string.h>

enum query {
    BEGIN,
    COMMIT,
    ROLLBACK,
    COMPARE,
    SAVE,
    GET,
    ENQUEUE,
    PEEK,
    KEEP_REFUSED,
    DEQUEUE,
    HAS_UPDATES,
    WAITING_IDS,
    QUERY_COUNT
};

#define OLDEST_UPDATE "sequence = (SELECT min(sequence) FROM outbox WHERE id = ?1)"

/* ?1 is always the id. */
static const char *const queries[QUERY_COUNT] = {
    [BEGIN] = "BEGIN IMMEDIATE",
    [COMMIT] = "COMMIT",
    [ROLLBACK] = "ROLLBACK",
    /* Whether ?2 is before the stored time, or NULL if there is no telling. Comparing text with a
     * NUMERIC operand first makes it a number if it is one. */
    [COMPARE] =
        "SELECT CASE"
        " WHEN typeof(updated_at) != 'text' AND ?2 = CAST(?2 AS NUMERIC) THEN ?2 < updated_at"
        " WHEN updated_at GLOB '" INSTANT_PATTERN "' AND ?2 GLOB '" INSTANT_PATTERN "'"
        " THEN ?2 < updated_at END FROM records WHERE id = ?1",
    /* A vendor that missed the answer sends the same body again, so that keeps its key. */
    [SAVE] = "INSERT INTO records VALUES (?1, ?2, ?3, lower(hex(randomblob(16))), ?4)"
             " ON CONFLICT (id) DO UPDATE SET type = ?2, updated_at = ?3, body = ?4,"
             " idempotency_key = iif(body = ?4, idempotency_key, excluded.idempotency_key)",
    [GET] = "SELECT body FROM records WHERE id = ?1",
    [ENQUEUE] = "INSERT INTO outbox (id, idempotency_key, body)"
                " SELECT id, idempotency_key, body FROM records WHERE id = ?1",
    [PEEK] = "SELECT idempotency_key, body FROM outbox WHERE " OLDEST_UPDATE,
    [KEEP_REFUSED] = "INSERT INTO refused (id, idempotency_key, status, body)"
                     " SELECT id, idempotency_key, ?2, body FROM outbox WHERE " OLDEST_UPDATE,
    [DEQUEUE] = "DELETE FROM outbox WHERE " OLDEST_UPDATE,
    [HAS_UPDATES] = "SELECT 1 FROM outbox WHERE id = ?1 LIMIT 1",
    [WAITING_IDS] = "SELECT id FROM outbox GROUP BY id ORDER BY min(sequence)",
};

struct store {
    long long max_backlog;
    atomic_llong backlog, refused; /* changed under the lock */

    pthread_mutex_t lock; /* for all that follows */
    struct database database;
    sqlite3_stmt *statements[QUERY_COUNT];
    bool failed; /* a query has failed since enter, so the later ones are skipped */
    struct log_limit errors;
};

/* ---- Running queries ---- */

static void enter(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    store->failed = false;
}

/* Returns true if there is a row, which can be read until finish. */
static bool run(struct store *store, enum query query, const char *id)
{
    if (store->failed)
        return false;
    sqlite3_stmt *statement = store->statements[query];
    if (id)
        sqlite3_bind_text(statement, 1, id, -1, SQLITE_STATIC);
    int code = sqlite3_step(statement);
    store->failed = code != SQLITE_ROW && code != SQLITE_DONE;
    if (store->failed && log_limit_allows(&store->errors, SECOND))
        log_line("database error: %s", sqlite3_errmsg(store->database.connection));
    return code == SQLITE_ROW;
}

static char *copy_column(struct store *store, enum query query, int column)
{
    void *text = must_have((void *)sqlite3_column_text(store->statements[query], column));
    return must_have(strdup(text));
}

/* Ends the reads, and commits or undoes the transaction if there is one. False after a failure. */
static bool finish(struct store *store)
{
    for (int query = 0; query < QUERY_COUNT; query++)
        sqlite3_reset(store->statements[query]);
    if (!sqlite3_get_autocommit(store->database.connection))
        run(store, COMMIT, NULL);
    if (!sqlite3_get_autocommit(store->database.connection)) {
        sqlite3_reset(store->statements[COMMIT]);
        sqlite3_step(store->statements[ROLLBACK]);
    }
    return !store->failed;
}

static enum store_result leave(struct store *store, enum store_result result)
{
    if (!finish(store))
        result = STORE_FAILED;
    pthread_mutex_unlock(&store->lock);
    return result;
}

/* ---- The store's calls ---- */

struct store *store_open(const char *path, size_t max_backlog)
{
    struct store *store = must_have(calloc(1, sizeof *store));
    pthread_mutex_init(&store->lock, NULL);
    store->max_backlog = (long long)max_backlog;
    store->database = database_open(path);
    for (int query = 0; query < QUERY_COUNT; query++)
        if (sqlite3_prepare_v2(store->database.connection, queries[query], -1,
                               &store->statements[query], NULL) != SQLITE_OK)
            database_fail(&store->database);
    store->backlog = database_number(&store->database, "SELECT count(*) FROM outbox");
    store->refused = database_number(&store->database, "SELECT count(*) FROM refused");
    return store;
}

void store_close(struct store *store)
{
    for (int query = 0; query < QUERY_COUNT; query++)
        sqlite3_finalize(store->statements[query]);
    database_close(&store->database);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

enum store_result store_put(struct store *store, const struct record *record,
                            struct receipt *receipt)
{
    const char *id = record->fields[FIELD_ID], *updated_at = record->fields[FIELD_UPDATED_AT];
    sqlite3_stmt *compare = store->statements[COMPARE], *save = store->statements[SAVE];
    *receipt = (struct receipt){0};
    enter(store);
    if (store->backlog >= store->max_backlog)
        return leave(store, STORE_FULL);

    run(store, BEGIN, NULL);
    sqlite3_bind_text(compare, 2, updated_at, -1, SQLITE_STATIC);
    if (run(store, COMPARE, id)) {
        receipt->unordered = sqlite3_column_type(compare, 0) == SQLITE_NULL;
        if (sqlite3_column_int(compare, 0))
            return leave(store, STORE_OUTDATED);
    }
    receipt->first_in_line = !run(store, HAS_UPDATES, id);
    sqlite3_bind_text(save, 2, record->fields[FIELD_TYPE], -1, SQLITE_STATIC);
    sqlite3_bind_text(save, 3, updated_at, -1, SQLITE_STATIC);
    sqlite3_bind_text(save, 4, record->body.bytes, (int)record->body.size, SQLITE_STATIC);
    run(store, SAVE, id);
    run(store, ENQUEUE, id);
    if (finish(store))
        store->backlog++;
    return leave(store, STORE_OK);
}

enum store_result store_get(struct store *store, const char *id, char **body)
{
    enter(store);
    if (!run(store, GET, id))
        return leave(store, STORE_NOT_FOUND);
    *body = copy_column(store, GET, 0);
    return leave(store, STORE_OK);
}

enum store_result store_peek(struct store *store, const char *id, struct update *update)
{
    enter(store);
    if (!run(store, PEEK, id))
        return leave(store, STORE_NOT_FOUND);
    *update = (struct update){copy_column(store, PEEK, 0), copy_column(store, PEEK, 1)};
    return leave(store, STORE_OK);
}

enum store_result store_settle(struct store *store, const char *id, long refusal, bool *more)
{
    enter(store);
    run(store, BEGIN, NULL);
    if (refusal) {
        sqlite3_bind_int64(store->statements[KEEP_REFUSED], 2, refusal);
        run(store, KEEP_REFUSED, id);
    }
    run(store, DEQUEUE, id);
    *more = run(store, HAS_UPDATES, id);
    if (finish(store)) {
        store->refused += refusal != 0;
        store->backlog--;
    }
    return leave(store, STORE_OK);
}

void store_each_waiting_id(struct store *store, void (*visit)(const char *id, void *context),
                           void *context)
{
    enter(store);
    while (run(store, WAITING_IDS, NULL)) {
        char *id = copy_column(store, WAITING_IDS, 0);
        visit(id, context);
        free(id);
    }
    if (leave(store, STORE_OK) != STORE_OK)
        log_fatal("cannot read the outbox");
}

struct store_counts store_count(struct store *store)
{
    return (struct store_counts){.backlog = store->backlog, .refused = store->refused};
}
