/* The server's copy of one group. Only the HTTP thread uses it. */
#ifndef LONGPOLL_CONFIGS_H
#define LONGPOLL_CONFIGS_H

#include "longpoll/protocol.h"

#include <jansson.h>
#include <stdbool.h>

struct config {
    struct version version;
    char *data; /* kept as text, since every client fetches it after a change */
};

/* A group that nobody has published: empty, and older than anything that a client holds. */
void config_init(struct config *config);

/* Returns false, and changes nothing, if data says what was last published. */
bool config_publish(struct config *config, const json_t *data);

void config_free(struct config *config);

#endif
