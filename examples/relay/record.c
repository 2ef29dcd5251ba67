#include "relay/record.h"

#include "service/must.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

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

/* Reads the date and any time of day, to the second. Returns what follows, or NULL. */
static const char *read_calendar(const char *text, struct tm *calendar)
{
    static const char *const dates[] = {"%Y-%m-%d", "%Y/%m/%d"};
    if (strspn(text, "0123456789") != 4) /* %Y would also take the day of 02/01/24 */
        return NULL;
    const char *rest = NULL;
    for (size_t i = 0; i < sizeof dates / sizeof *dates && !rest; i++)
        rest = strptime(text, dates[i], calendar);
    if (rest && *rest)
        rest = strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M", calendar) : NULL;
    return rest && *rest == ':' ? strptime(rest + 1, "%S", calendar) : rest;
}

/* Returns a new string in the form of INSTANT_PATTERN, or NULL if text is not a date. SQLite's own
 * date functions stop at the millisecond, and take a zone only as +08:00. */
static char *as_instant(const char *text)
{
    struct tm calendar = {0}, zone = {0};
    const char *rest = read_calendar(text, &calendar);
    if (!rest)
        return NULL;
    char fraction[] = "000000000";
    if (*rest == '.' || *rest == ',')
        for (size_t i = 0; isdigit((unsigned char)*++rest); i++)
            if (i < sizeof fraction - 1)
                fraction[i] = *rest;
    rest += strspn(rest, " ");
    if (*rest && strcasecmp(rest, "Z") != 0 && strcmp(rest, "UTC") != 0) {
        rest = strptime(rest, "%z", &zone);
        if (!rest || *rest)
            return NULL;
    }

    time_t seconds = timegm(&calendar) - zone.tm_gmtoff;
    char instant[64];
    size_t length = strftime(instant, sizeof instant, "%Y-%m-%dT%T", gmtime_r(&seconds, &calendar));
    snprintf(instant + length, sizeof instant - length, ".%sZ", fraction);
    return must_have(strdup(instant));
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
    char *instant = problem ? NULL : as_instant(record->fields[FIELD_UPDATED_AT]);
    if (instant) {
        free(record->fields[FIELD_UPDATED_AT]);
        record->fields[FIELD_UPDATED_AT] = instant;
    }
    return problem;
}

void record_free(struct record *record)
{
    for (int field = 0; field < FIELD_COUNT; field++)
        free(record->fields[field]);
}
