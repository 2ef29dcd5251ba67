/* One client of the echo server. It belongs either to the lobby or to one task, never to both, so
 * it needs no lock. */
#ifndef ECHO_CONNECTION_H
#define ECHO_CONNECTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct connection {
    int fd;
    int64_t delay, timeout;

    /* What is owed to the client: data[sent] up to data[size]. */
    char *data;
    size_t sent, size, capacity;

    size_t received;   /* of the current message */
    bool input_ended;  /* the client has half-closed */
    bool mid_line;     /* the last byte sent to it was not a newline */
    bool dribbling;    /* its last message earned it no more time */
    bool broken;       /* its last exchange was given up */
    bool closing;      /* it gets no further exchange */
    bool output_ended; /* the server has half-closed */
    int64_t deadline;  /* of its stay in the lobby */
    int64_t last_call; /* after this no exchange is submitted, and none gets more time */
};

/* Takes over fd. Without memory it closes fd and returns NULL. */
struct connection *connection_new(int fd, int64_t delay, int64_t timeout);

/* If anything is still owed it resets the connection, so that a part of an answer cannot pass for
 * the whole. */
void connection_free(struct connection *connection);

size_t connection_unsent(const struct connection *connection);

/* Adds to what is owed. Returns false without memory. */
bool connection_append(struct connection *connection, const char *bytes, size_t count);

/* Sends as much as the socket takes now, but not the last keep bytes. Returns false if the client
 * has gone. */
bool connection_send(struct connection *connection, size_t keep);

/* Gives back the memory of what has been sent. */
void connection_shrink(struct connection *connection);

/* Marks it as closing, with a line of its own in place of what is owed. */
void connection_dismiss(struct connection *connection, const char *line);

#endif
