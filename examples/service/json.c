#include "service/json.h"

#include "service/must.h"

#include <ctype.h>
#include <float.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define PARSE_FLAGS (JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES)

struct text document_trim(struct text text)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (text.size >= mark && memcmp(text.bytes, BYTE_ORDER_MARK, mark) == 0)
        text = (struct text){text.bytes + mark, text.size - mark};
    while (text.size > 0 && isspace((unsigned char)text.bytes[text.size - 1]))
        text.size--;
    return text;
}

json_t *document_parse(struct text text, json_t **problem)
{
    text = document_trim(text);
    json_error_t error;
    json_t *value = json_loadb(text.bytes, text.size, PARSE_FLAGS, &error);
    if (!value)
        *problem = message_format("the body is not JSON in UTF-8: line %d, column %d: %s",
                                  error.line, error.column, error.text);
    return value;
}

char *document_format(const json_t *value, size_t flags)
{
    /* By default Jansson writes 0.1 as 0.10000000000000001. Use fewer digits if that is exact. */
    flags |= JSON_COMPACT;
    char *text = must_have(json_dumps(value, flags | JSON_REAL_PRECISION(DBL_DIG)));
    json_t *read_back = json_loads(text, PARSE_FLAGS, NULL);
    if (!json_equal(value, read_back)) {
        free(text);
        text = must_have(json_dumps(value, flags));
    }
    json_decref(read_back);
    return text;
}

json_t *message_format(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    json_t *message = json_string(text);
    if (message)
        return message;
    for (char *byte = text; *byte; byte++)
        if (!isascii((unsigned char)*byte))
            *byte = '?';
    return must_have(json_string(text));
}
