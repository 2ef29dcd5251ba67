/* For the command lines of sim and stress. */
#ifndef SIM_ARGUMENTS_H
#define SIM_ARGUMENTS_H

#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_USAGE = 2
};

static inline uint64_t parse_number(const char *text)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno) {
        fprintf(stderr, "'%s' is not a whole number below 2^64\n", text);
        exit(EXIT_USAGE);
    }
    return number;
}

#endif
