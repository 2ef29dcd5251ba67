#include "relay_support.h"

static char directory[MAX_MESSAGE], database[MAX_MESSAGE];

const char *relay_database(void)
{
    if (!database[0]) {
        service_need("relay");
        service_format(directory, "%s/relay-test-XXXXXX", BUILD_DIR);
        cr_assert_not_null(mkdtemp(directory));
        service_format(database, "%s/relay.db", directory);
    }
    return database;
}

void relay_remove_database(void)
{
    if (!database[0])
        return;
    unlink(database);
    unlink(TEXT("%s-wal", database));
    unlink(TEXT("%s-shm", database));
    rmdir(directory);
}

const char *relay_sql(const char *sql)
{
    NEED_PROGRAM("sqlite3");
    struct process *sqlite =
        RUN("sqlite3", "-init", "/dev/null", "-cmd", ".timeout 10000", relay_database(), sql);
    ASSERT_EXIT(sqlite, 0);
    return sqlite->out.text;
}

struct answer relay_post(const struct process *relay, const char *record)
{
    return service_curl_with(relay, "POST", "/records", record, "-HContent-Type: application/json");
}

void relay_post_many(const struct process *relay, int ids, int updates)
{
    int fd = loopback_connect(relay->port);
    for (int time = 1; time <= updates; time++) {
        for (int id = 0; id < ids; id++) {
            cr_assert(service_send(fd, "POST", "/records", RECORD(id, time)));
            service_expect(fd, 200, STORED);
        }
    }
    close(fd);
}

void relay_await_empty_backlog(const struct process *relay)
{
    EVENTUALLY(service_metric(relay, "relay_backlog") == 0);
}

struct peer_reply relay_accept_all(const char *request, size_t number)
{
    (void)request, (void)number;
    return (struct peer_reply){.status = 200};
}
