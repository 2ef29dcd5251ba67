/* The examples' durations, deadlines and backoff. */
#include "common/backoff.h"
#include "common/clock.h"
#include "common/duration.h"
#include "common/log.h"
#include "support/suite.h"

SUITE(common_time);

Test(common_time, durations_are_read_and_written_with_units)
{
    const struct {
        const char *text;
        int64_t value;
        const char *written;
    } cases[] = {
        {"0", 0, "0"},
        {"0ms", 0, "0"},
        {"7ns", 7, "7ns"},
        {"250us", 250000, "250us"},
        {"50ms", 50 * MILLISECOND, "50ms"},
        {"1.5s", 1500 * MILLISECOND, "1500ms"},
        {"0.29s", 290 * MILLISECOND, "290ms"},
        {"300s", 5 * MINUTE, "5m"},
        {"2h", 120 * MINUTE, "2h"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        int64_t value = -1;
        cr_assert(duration_parse(cases[i].text, &value), "%s", cases[i].text);
        cr_assert_eq(value, cases[i].value, "%s", cases[i].text);
        struct duration_text written = duration_format(value);
        cr_assert_str_eq(written.text, cases[i].written);
    }
}

Test(common_time, anything_else_is_not_a_duration)
{
    const char *cases[] = {"",     "2",     "s",    ".s",     "-1s", "+1s", " 1s",     "1 s",
                           "1e3s", "0x10s", "infs", "1.2.3s", "1sx", "1S",  "2562048h"};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_assert_not(duration_parse(cases[i], &(int64_t){0}), "%s", cases[i]);
}

Test(common_time, deadlines_saturate)
{
    cr_assert_eq(clock_after(INT64_MAX - 1), NO_DEADLINE);
    cr_assert_eq(clock_poll_timeout(NO_DEADLINE), -1);
    cr_assert_eq(clock_poll_timeout(NO_DEADLINE - 1), INT32_MAX);
    cr_assert_eq(clock_poll_timeout(clock_after(-SECOND)), 0);
}

Test(common_time, backoff_doubles_with_jitter)
{
    for (unsigned failures = 1; failures <= 4; failures++) {
        int64_t base = SECOND << (failures - 1);
        int64_t least = INT64_MAX;
        int64_t most = 0;
        for (int i = 0; i < 10000; i++) {
            int64_t delay = backoff_delay(SECOND, MINUTE, failures, 0);
            least = delay < least ? delay : least;
            most = delay > most ? delay : most;
        }
        cr_assert(base <= least && least < most && most <= base + base / 2);
    }
}

Test(common_time, backoff_honours_retry_after_up_to_its_cap)
{
    cr_assert_eq(backoff_delay(SECOND, MINUTE, 1, 5 * SECOND), 5 * SECOND);
    cr_assert_eq(backoff_delay(SECOND, MINUTE, 1, INT64_MAX), MINUTE);
    cr_assert_geq(backoff_delay(SECOND, MINUTE, 1, INT64_MIN), SECOND);
    cr_assert_eq(backoff_delay(2 * MINUTE, MINUTE, 1, 0), MINUTE);
    cr_assert_eq(backoff_delay(SECOND, INT64_MAX, UINT32_MAX, 0), INT64_MAX);
    cr_assert_eq(backoff_delay(0, MINUTE, UINT32_MAX, 0), 0);
}

Test(common_time, a_limited_message_is_allowed_once_in_an_interval)
{
    struct log_limit limit = {0};
    cr_assert(log_limit_allows(&limit, 0));
    cr_assert(log_limit_allows(&limit, 60 * MINUTE));
    cr_assert_not(log_limit_allows(&limit, 60 * MINUTE));
}
