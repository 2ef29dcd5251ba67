/* longpoll-client: follows the configuration of one or more servers and prints each change.
 *
 * Each server has one task, which makes one request and is then scheduled again. Every wait between
 * requests is a timer, so a shutdown ends it at once. */
#include "common/clock.h"
#include "common/duration.h"
#include "common/options.h"
#include "common/stop.h"
#include "longpoll/poller.h"
#include "service/must.h"

#include <errno.h>
#include <string.h>

/* A server that never holds a request must not make the client spin. */
#define MIN_POLL_INTERVAL (50 * MILLISECOND)

struct follower {
    struct poller poller;
    unsigned failures; /* since the last success or rest */
    int64_t next_poll; /* the earliest time for it */
    tpool_duration delay;
};

static tpool *pool;
static unsigned tries = 3;
static int64_t retry_delay = 5 * SECOND;
static int64_t rest = 5 * MINUTE;

static pthread_mutex_t applied_lock = PTHREAD_MUTEX_INITIALIZER;
static struct version applied[GROUP_COUNT];
static atomic_bool output_failed;

static void print_change(int group, const struct version *version, const json_t *data)
{
    char *text = document_format(data, 0);
    if (printf("%s %s %lld %s\n", group_names[group], version->md5, version->modified, text) < 0 ||
        fflush(stdout) != 0) {
        if (!atomic_exchange(&output_failed, true))
            log_line("cannot write the output: %s", strerror(errno));
        stop_request();
    }
    free(text);
}

static void apply_if_newer(int group, const struct version *version, const json_t *data)
{
    pthread_mutex_lock(&applied_lock);
    if (!applied[group].md5[0] || version->modified > applied[group].modified) {
        if (strcmp(version->md5, applied[group].md5) != 0)
            print_change(group, version, data);
        applied[group] = *version;
    }
    pthread_mutex_unlock(&applied_lock);
}

static void plan_retry(struct follower *follower, const char *problem)
{
    follower->failures++;
    bool resting = follower->failures == tries;
    follower->delay = resting ? rest : retry_delay;
    log_line("%s: %s; try %u of %u failed, %s %s", follower->poller.server, problem,
             follower->failures, tries, resting ? "resting for" : "retrying in",
             duration_format(follower->delay).text);
    if (resting)
        follower->failures = 0;
}

static int follow(void *arg)
{
    struct follower *follower = arg;
    if (!follower->poller.stale)
        follower->next_poll = clock_after(MIN_POLL_INTERVAL);
    json_t *problem = poller_step(&follower->poller);
    if (problem) {
        if (!tpool_stop_requested())
            plan_retry(follower, json_string_value(problem));
        json_decref(problem);
        return -1;
    }
    int64_t too_early = follower->next_poll - clock_now();
    follower->delay = too_early > 0 && !follower->poller.stale ? too_early : 0;
    follower->failures = 0;
    return 0;
}

static void follow_again(void *arg, tpool_status outcome, int result)
{
    (void)outcome, (void)result;
    struct follower *follower = arg;
    must_schedule(pool, &(tpool_task){.run = follow, .arg = follower, .done = follow_again},
                  follower->delay);
}

static const char *server_url(char *url)
{
    http_require_url(url);
    if (strpbrk(url, "?#"))
        options_fail("the URL '%s' must have no query or fragment", url);
    for (size_t length = strlen(url); url[length - 1] == '/'; length--)
        url[length - 1] = '\0';
    return url;
}

int main(int argc, char **argv)
{
    int64_t timeout = 90 * SECOND;
    const struct option_spec options[] = {
        {"tries", "N", "failures in a row before a rest", .count = &tries, .min = 1},
        {"retry-delay", "DURATION", "wait between tries", .duration = &retry_delay,
         .min = MILLISECOND},
        {"rest", "DURATION", "wait after the last try", .duration = &rest, .min = MILLISECOND},
        {"timeout", "DURATION", "limit on a request; keep it above the server's hold",
         .duration = &timeout, .min = MILLISECOND},
        {0},
    };
    struct string_list servers = options_parse(
        &(struct command){"longpoll-client",
                          "Follow configuration servers, and print each change as a line: "
                          "GROUP MD5 TIME JSON.",
                          .options = options, .operands = "URL...", .min_operands = 1,
                          .max_operands = 64},
        argc, argv);

    struct follower *followers = must_have(calloc(servers.count, sizeof *followers));
    for (size_t i = 0; i < servers.count; i++)
        followers[i].poller = (struct poller){.server = server_url(servers.items[i]),
                                              .timeout = timeout,
                                              .on_fetched = apply_if_newer,
                                              .stale = ALL_GROUPS};

    stop_watch_signals();
    pool = must_start_pool(&(tpool_config){.core_threads = (unsigned)servers.count,
                                           .factory = http_client_threads("poll")});
    for (size_t i = 0; i < servers.count; i++)
        follow_again(&followers[i], TPOOL_OK, 0);

    stop_wait(NO_DEADLINE);

    tpool_shutdown_now(pool);
    tpool_free(pool);
    free(followers);
    return output_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
