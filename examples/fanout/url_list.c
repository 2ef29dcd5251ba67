#include "url_list.h"

#include "common/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_LINE 8192
#define MAX_COMPLAINTS 20

/* Space, tab, and what editors and web pages leave unseen: BOM, no-break and zero-width space. */
static const char *const blanks[] = {" ", "\t", "\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\x8b", NULL};

static size_t leading_blank(const char *text)
{
    for (const char *const *blank = blanks; *blank; blank++)
        if (strncmp(text, *blank, strlen(*blank)) == 0)
            return strlen(*blank);
    return 0;
}

/* Drops surrounding blanks and a comment. A '#' that touches a URL is its fragment. */
static char *trim(char *line)
{
    for (size_t blank; (blank = leading_blank(line)) > 0;)
        line += blank;
    char *end = line;
    for (char *at = line; *at && (*at != '#' || (at == end && at != line));) {
        size_t blank = leading_blank(at);
        at += blank ? blank : 1;
        if (!blank)
            end = at;
    }
    *end = '\0';
    return line;
}

/* A line ends at LF, CRLF or CR. Returns NULL, or a problem that makes reading on pointless. */
static const char *read_line(FILE *file, char line[static MAX_LINE + 1])
{
    size_t length = 0;
    int byte;
    while ((byte = getc(file)) != EOF && byte != '\n' && byte != '\r') {
        if (byte == '\0')
            return "a NUL byte: save the file as UTF-8 text, not UTF-16";
        if (length == MAX_LINE)
            return "the line is longer than 8192 bytes";
        line[length++] = (char)byte;
    }
    line[length] = '\0';
    if (byte == '\r' && (byte = getc(file)) != '\n')
        ungetc(byte, file);
    return ferror(file) ? strerror(errno) : NULL;
}

static const char *append(struct url_list *list, const char *text)
{
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 16;
        struct url *urls = realloc(list->urls, capacity * sizeof *urls);
        if (!urls)
            return "out of memory";
        list->urls = urls;
        list->capacity = capacity;
    }
    const char *problem = url_parse(text, &list->urls[list->count]);
    if (!problem)
        list->count++;
    return problem;
}

static bool read_lines(FILE *file, const char *name, struct url_list *list)
{
    unsigned complaints = 0;
    for (size_t number = 1; !feof(file); number++) {
        char line[MAX_LINE + 1] = "";
        const char *fatal = read_line(file, line);
        const char *text = trim(line);
        const char *problem = fatal ? fatal : *text ? append(list, text) : NULL;
        if (!problem)
            continue;
        log_line("%s, line %zu: %s", name, number, problem);
        if (++complaints == MAX_COMPLAINTS || fatal) {
            log_line("%s: not read any further", name);
            break;
        }
    }
    if (complaints == 0 && list->count == 0)
        log_line("%s has no URLs", name);
    return complaints == 0;
}

bool url_list_read(const char *path, struct url_list *list)
{
    *list = (struct url_list){0};
    bool from_stdin = strcmp(path, "-") == 0;
    FILE *file = from_stdin ? stdin : fopen(path, "r");
    if (!file) {
        log_line("cannot open %s: %s", path, strerror(errno));
        return false;
    }
    bool good = read_lines(file, from_stdin ? "standard input" : path, list);
    if (!from_stdin)
        fclose(file);
    if (!good)
        url_list_free(list);
    return good;
}

void url_list_free(struct url_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        url_free(&list->urls[i]);
    free(list->urls);
    *list = (struct url_list){0};
}
