#ifndef FANOUT_URL_LIST_H
#define FANOUT_URL_LIST_H

#include "url.h"

#include <stdbool.h>
#include <stddef.h>

struct url_list {
    struct url *urls;
    size_t count, capacity;
};

/* Reads one URL a line from path, or from standard input for "-". On failure it has logged each
 * bad line with its number, and the list is empty. */
bool url_list_read(const char *path, struct url_list *list);
void url_list_free(struct url_list *list);

#endif
