/* A test's own end of a TCP connection on 127.0.0.1. These fail the test on an error or after
 * PATIENCE, so other threads use common/net.h directly. */
#ifndef TESTS_EXAMPLES_LOOPBACK_H
#define TESTS_EXAMPLES_LOOPBACK_H

#include <stdbool.h>
#include <stddef.h>

#define LOOPBACK "127.0.0.1"

int loopback_connect(unsigned port);

/* Listens on a free port. */
int loopback_listen(unsigned *port);
int loopback_accept(int listener);

/* A port that refuses connections, and that no other program is given while the test lasts. A
 * server that sets SO_REUSEADDR can still be told to listen on it, and again after a restart. */
unsigned loopback_reserve_port(void);

void loopback_send(int fd, const void *data, size_t size);
void loopback_send_text(int fd, const char *text);

/* Reads exactly size bytes. */
void loopback_receive(int fd, void *buffer, size_t size);

/* Reads as many bytes as text has, which must match. */
void loopback_expect(int fd, const char *text);

/* Reads to the end of the stream; a reset fails the test. The caller frees the result, which has a
 * NUL added. size may be NULL. */
char *loopback_receive_all(int fd, size_t *size);

/* Whether all that was sent on the connections to a port has been read. */
bool loopback_is_drained(unsigned port);

#endif
