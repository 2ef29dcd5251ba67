#include "common/backoff.h"

#include "common/clock.h"

/* Jitter needs spread, not secrecy, so the scrambled clock serves and threads share no state. */
static int64_t jitter_up_to(int64_t most)
{
    uint64_t scrambled = (uint64_t)clock_now() * UINT64_C(0x9e3779b97f4a7c15);
    return (int64_t)((scrambled ^ (scrambled >> 32)) % ((uint64_t)most + 1));
}

static int64_t add_capped(int64_t delay, int64_t extra, int64_t cap)
{
    return extra > cap - delay ? cap : delay + extra;
}

int64_t backoff_delay(int64_t first, int64_t cap, unsigned failures, int64_t retry_after)
{
    int64_t delay = first;
    for (unsigned i = 1; i < failures && delay > 0 && delay < cap; i++)
        delay = add_capped(delay, delay, cap);
    delay = add_capped(delay, jitter_up_to(delay / 2), cap);
    return retry_after > delay ? add_capped(0, retry_after, cap) : delay;
}
