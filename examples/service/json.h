/* How the services read and write JSON with Jansson. */
#ifndef SERVICE_JSON_H
#define SERVICE_JSON_H

#include "common/log.h"

#include <jansson.h>

/* Bytes that belong to someone else. */
struct text {
    const char *bytes;
    size_t size;
};

/* A saved file's document: the text without a byte order mark or white space at the end. */
struct text document_trim(struct text text);

/* Returns the document's value, or NULL with *problem set to a message that gives the position. */
json_t *document_parse(struct text text, json_t **problem);

/* One line of compact text, for the caller to free. flags are Jansson's. */
char *document_format(const json_t *value, size_t flags);

/* A JSON string, even if the arguments quote input that is not UTF-8. */
json_t *message_format(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
