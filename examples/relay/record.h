/* A record as a vendor pushes it. */
#ifndef RELAY_RECORD_H
#define RELAY_RECORD_H

#include "service/json.h"

#define MAX_RECORD_BYTES ((size_t)1024 * 1024)

/* A time that is a date is rewritten to match this glob, in UTC, so that it sorts as text. */
#define INSTANT_PATTERN "[0-9][0-9][0-9][0-9]-*T??:??:??.?????????Z"

enum field {
    FIELD_ID,
    FIELD_TYPE,
    FIELD_UPDATED_AT,
    FIELD_COUNT
};

struct record {
    char *fields[FIELD_COUNT]; /* a number is written out, so 7 and "7" are one id */
    struct text body;          /* points into the text that was parsed */
};

/* names are the vendor's names for the fields. Returns NULL, or a message that names the field or
 * the position at fault. Either way the record must be freed. */
json_t *record_parse(struct record *record, struct text text, const char *const names[FIELD_COUNT]);

void record_free(struct record *record);

#endif
