/* The relay's file: its format, and opening it. docs/relay.md describes the tables. */
#ifndef RELAY_DATABASE_H
#define RELAY_DATABASE_H

#include <sqlite3.h>

struct database {
    sqlite3 *connection;
    int lock_fd;
};

/* Creates the file if it is missing or empty. It exits with a message, and leaves the file as it
 * was, if another relay is using it, or if a newer relay or another program made it. */
struct database database_open(const char *path);

/* The number that a query gives. It exits if the query fails, so it is for starting up. */
sqlite3_int64 database_number(const struct database *database, const char *query);

/* Logs SQLite's last error and exits. */
_Noreturn void database_fail(const struct database *database);

void database_close(struct database *database);

#endif
