#include "progress.h"

#include "common/log.h"

#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static bool visible;

void progress_show(size_t finished, size_t total)
{
    static struct log_limit limit;
    if (!log_limit_allows(&limit, PROGRESS_INTERVAL) || !isatty(STDERR_FILENO))
        return;
    fprintf(stderr, ERASE_LINE "%zu of %zu finished", finished, total);
    visible = true;
}

void progress_clear(void)
{
    if (visible)
        fputs(ERASE_LINE, stderr);
    visible = false;
}
