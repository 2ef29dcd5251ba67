#include "longpoll/protocol.h"

#include <string.h>

const char *const group_names[GROUP_COUNT] = {"APP_AUTH", "PLUGIN", "RULE", "SELECTOR",
                                              "META_DATA"};

int group_find(const char *name)
{
    for (int group = 0; group < GROUP_COUNT; group++)
        if (strcmp(name, group_names[group]) == 0)
            return group;
    return -1;
}
