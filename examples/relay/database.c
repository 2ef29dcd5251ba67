#include "relay/database.h"

#include "common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define APPLICATION_ID 0x7470726c /* "tprl" */
/* Any change to the schema needs a new number, and a step here that upgrades older files. */
#define FORMAT_VERSION 1
#define BUSY_TIMEOUT_MS 5000

static const char schema[] = "CREATE TABLE records ("
                             " id TEXT PRIMARY KEY NOT NULL,"
                             " type TEXT NOT NULL,"
                             " updated_at NUMERIC NOT NULL,"
                             " idempotency_key TEXT NOT NULL,"
                             " body TEXT NOT NULL);"
                             "CREATE TABLE outbox ("
                             " sequence INTEGER PRIMARY KEY,"
                             " id TEXT NOT NULL,"
                             " idempotency_key TEXT NOT NULL,"
                             " body TEXT NOT NULL);"
                             "CREATE INDEX outbox_by_id ON outbox (id);"
                             "CREATE TABLE refused ("
                             " id TEXT NOT NULL,"
                             " idempotency_key TEXT NOT NULL,"
                             " status INTEGER NOT NULL,"
                             " refused_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,"
                             " body TEXT NOT NULL);";

static const char *path_of(const struct database *database)
{
    return sqlite3_db_filename(database->connection, "main");
}

void database_fail(const struct database *database)
{
    log_fatal("cannot use %s: %s", path_of(database), sqlite3_errmsg(database->connection));
}

sqlite3_int64 database_number(const struct database *database, const char *query)
{
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(database->connection, query, -1, &statement, NULL) != SQLITE_OK ||
        sqlite3_step(statement) != SQLITE_ROW)
        database_fail(database);
    sqlite3_int64 number = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return number;
}

static void execute(const struct database *database, const char *script)
{
    if (!script || sqlite3_exec(database->connection, script, NULL, NULL, NULL) != SQLITE_OK)
        database_fail(database);
}

/* Two relays would send one id's updates side by side, and so out of order. SQLite's own exclusive
 * mode would shut out people who only want to read the file, which flock does not. */
static int lock_out_other_relays(const char *path)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0)
        log_fatal("cannot use %s: %s", path,
                  errno == EWOULDBLOCK ? "another relay is using it" : strerror(errno));
    return fd;
}

static void create_or_check(const struct database *database)
{
    sqlite3_int64 application = database_number(database, "PRAGMA application_id");
    sqlite3_int64 version = database_number(database, "PRAGMA user_version");
    if (application == 0 && version == 0 &&
        database_number(database, "SELECT count(*) FROM sqlite_master") == 0) {
        char *script =
            sqlite3_mprintf("BEGIN; %s PRAGMA application_id = %d; PRAGMA user_version = %d; END",
                            schema, APPLICATION_ID, FORMAT_VERSION);
        execute(database, script);
        sqlite3_free(script);
    } else if (application != APPLICATION_ID || version < 1) {
        log_fatal("cannot use %s: it is another program's database", path_of(database));
    } else if (version > FORMAT_VERSION) {
        log_fatal("cannot use %s: a newer relay wrote it in format %lld, and this one reads %d",
                  path_of(database), version, FORMAT_VERSION);
    }
}

struct database database_open(const char *path)
{
    struct database database;
    if (sqlite3_open(path, &database.connection) != SQLITE_OK)
        log_fatal("cannot open %s: %s", path, sqlite3_errmsg(database.connection));
    if (!path_of(&database)[0])
        log_fatal("cannot use '%s': the database must be a file, to outlive the relay", path);
    database.lock_fd = lock_out_other_relays(path_of(&database));
    sqlite3_busy_timeout(database.connection, BUSY_TIMEOUT_MS);
    create_or_check(&database);
    execute(&database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
    return database;
}

void database_close(struct database *database)
{
    /* In this order: closing any descriptor of the file drops SQLite's locks on it. */
    sqlite3_close(database->connection);
    close(database->lock_fd);
}
