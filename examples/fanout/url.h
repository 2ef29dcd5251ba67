#ifndef FANOUT_URL_H
#define FANOUT_URL_H

/* An http URL, split as a request needs it. */
struct url {
    char *text;            /* as written; owns the memory of every field */
    const char *authority; /* for the Host header */
    const char *host;      /* without the brackets of an IPv6 address */
    const char *target;    /* path and query, in ASCII */
    unsigned port;
};

/* Returns NULL, or a constant sentence that says what is wrong with text. */
const char *url_parse(const char *text, struct url *url);
void url_free(struct url *url);

#endif
