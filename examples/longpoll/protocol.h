/* What the two sides of Soul's HTTP sync protocol agree on. */
#ifndef LONGPOLL_PROTOCOL_H
#define LONGPOLL_PROTOCOL_H

#include <stddef.h>

#define GROUP_COUNT 5
#define MD5_LENGTH 32
#define MAX_GROUP_BYTES ((size_t)4 * 1024 * 1024)

/* The "code" of a reply. */
#define CODE_SUCCESS 200
#define CODE_ERROR 500

/* One bit for each group, in the order of group_names. */
typedef unsigned group_set;
#define ALL_GROUPS ((1u << GROUP_COUNT) - 1)

struct version {
    char md5[MD5_LENGTH + 1];
    long long modified; /* lastModifyTime, in milliseconds since the epoch */
};

extern const char *const group_names[GROUP_COUNT];

/* Returns the group's position in group_names, or -1. */
int group_find(const char *name);

#endif
