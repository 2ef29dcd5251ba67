#include "relay/record.h"

#include "service/must.h"

#include <fnmatch.h>
#include <string.h>

#define MAX_FIELD_BYTES 256

static json_t *read_field(const json_t *object, const char *name, char **text)
{
    const json_t *value = json_object_get(object, name);
    if (!value)
        return message_format("the field \"%s\" is missing", name);
    if (json_is_number(value)) {
        *text = document_format(value, JSON_ENCODE_ANY);
        return NULL;
    }
    if (!json_is_string(value))
        return message_format("the field \"%s\" must be a string or a number", name);
    size_t length = json_string_length(value);
    if (length == 0 || length > MAX_FIELD_BYTES || strlen(json_string_value(value)) != length)
        return message_format("the field \"%s\" must have 1 to %d bytes, none of them NUL", name,
                              MAX_FIELD_BYTES);
    *text = must_have(strdup(json_string_value(value)));
    return NULL;
}

/* Java and strftime write a zone as +0800, and SQLite reads only +08:00. */
static char *with_colon_in_zone(char *time)
{
    if (fnmatch("*:[0-9][0-9]*[+-][0-9][0-9][0-9][0-9]", time, 0) != 0)
        return time;
    size_t length = strlen(time);
    time = must_have(realloc(time, length + 2));
    memmove(time + length - 1, time + length - 2, 3);
    time[length - 2] = ':';
    return time;
}

json_t *record_parse(struct record *record, struct text text, const char *const names[FIELD_COUNT])
{
    *record = (struct record){.body = document_trim(text)};
    json_t *problem = NULL;
    json_t *object = document_parse(text, &problem);
    if (object && !json_is_object(object))
        problem = message_format("the body must be a JSON object");
    for (int field = 0; field < FIELD_COUNT && !problem; field++)
        problem = read_field(object, names[field], &record->fields[field]);
    json_decref(object);
    if (!problem)
        record->fields[FIELD_UPDATED_AT] = with_colon_in_zone(record->fields[FIELD_UPDATED_AT]);
    return problem;
}

void record_free(struct record *record)
{
    for (int field = 0; field < FIELD_COUNT; field++)
        free(record->fields[field]);
}
