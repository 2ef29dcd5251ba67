/* Where the server and the client meet unless told otherwise. */
#ifndef ECHO_DEFAULTS_H
#define ECHO_DEFAULTS_H

#define ECHO_HOST "127.0.0.1"
#define ECHO_PORT 7007

#endif
