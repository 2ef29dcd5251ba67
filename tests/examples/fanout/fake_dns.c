/* Linked into a copy of fanout in place of getaddrinfo, so that tests need no name server.
 *
 *     stuck.test    never answers
 *     PORT.test     gives two addresses on 127.0.0.1: that port, then the one asked for
 *     other names   are not found */
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef int getaddrinfo_fn(const char *host, const char *port, const struct addrinfo *hints,
                           struct addrinfo **addresses);
getaddrinfo_fn __real_getaddrinfo, __wrap_getaddrinfo;

int __wrap_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **addresses)
{
    if (hints->ai_flags & AI_NUMERICHOST)
        return __real_getaddrinfo(host, port, hints, addresses);
    if (strcmp(host, "stuck.test") == 0) {
        fputs("the lookup is stuck\n", stderr);
        for (;;)
            pause();
    }
    char first_port[sizeof "65535"];
    if (sscanf(host, "%5[0-9]", first_port) != 1)
        return EAI_NONAME;
    int error = __real_getaddrinfo("127.0.0.1", first_port, hints, addresses);
    return error ? error : __real_getaddrinfo("127.0.0.1", port, hints, &(*addresses)->ai_next);
}
