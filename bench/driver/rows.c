/* What is measured, and what libtpool aims for. Unless a row says otherwise it is a stream of empty
 * tasks from one producer to two workers, through a queue of 2,000. */
#include "driver/driver.h"

#include <string.h>

#define MILLION 1000000
#define UNBOUNDED SIZE_MAX
#define NO_QUEUE (SIZE_MAX - 1) /* since 0 asks for the default */

#define TPE (BIT(TPE_LINKED) | BIT(TPE_ARRAY))
#define BLOCKING (BIT(TEXTBOOK) | TPE)
#define BOUNDED (BLOCKING | BIT(JBOSS))
#define NATIVE (BIT(TEXTBOOK) | BIT(GLIB) | BIT(LIBUV) | BIT(TBB) | BIT(ASIO))
#define PEERS (BOUNDED | NATIVE | BIT(FORK_JOIN))
/* The threads of libuv and oneTBB belong to the process and outlive a pool. */
#define OWN_THREADS (PEERS & ~(BIT(LIBUV) | BIT(TBB)))
#define TIMED (BIT(WALL) | BIT(CPU))

/* clang-format off */
#define THREADS(p, w) .producers = (p), .workers = (w)

#define EMPTY(p, w) {"empty", THREADS(p, w), .pools = PEERS, .targets = { \
    {TIMED, BIT(FORK_JOIN), 2}, {TIMED, BOUNDED, 4}, {TIMED, NATIVE, 10}, \
    {BIT(WALL), BIT(TEXTBOOK), 5}}}
#define SHORT(p, w) {"100ns", THREADS(p, w), .work = 100, .pools = PEERS, .targets = { \
    {BIT(WALL), BIT(FORK_JOIN), 1}, {BIT(WALL), BOUNDED, 1.5}}}
#define LONG(name, policy, time, peers, share) {name, .variant = (policy), .work = (time), \
    .length = 4, .pools = (peers), .targets = {{BIT(WALL), BIT(IDEAL), share}}}
#define TRACKED(how) {"with-" how, .variant = (how), .targets = {{BIT(WALL), TPE, 3}}}
#define REJECT(p) {"reject", "reject", THREADS(p, 2), .targets = {{BIT(WALL), BOUNDED, 2}}}

#define FEATURE(how) {"feature-" how, .variant = (how), .pools = BIT(LIBTPOOL_PLAIN)}
#define CALL(what) {"call-" what, "operation", what, THREADS(1, 1)}
/* Half the speed is allowed, for the caches that a million entries overflow. */
#define SIZE_FREE {BIT(WALL), BIT(LIBTPOOL_SMALL), 0.5}
#define DEEP(what) {"million-" what, "operation", what, THREADS(1, 1), .queue = MILLION, \
    .targets = {SIZE_FREE}}
#define SHAPE(name, ...) {name, __VA_ARGS__, .pools = BIT(TEXTBOOK)}

static const struct row headline[] = {
    EMPTY(1, 1), EMPTY(1, 2), EMPTY(4, 4), EMPTY(1, 20),
    SHORT(2, 2), SHORT(4, 4),
    LONG("1us", "plain", 1000, PEERS, 0.90), LONG("1us-blocking", "block", 1000, BLOCKING, 0.90),
    LONG("10us", "plain", 10000, PEERS, 0.97), LONG("10us-blocking", "block", 10000, BLOCKING, 0.97),
    {"round-trip", "round-trip", .targets = {{BIT(P50), PEERS, 10}, {BIT(P99), PEERS, 5}}},
    TRACKED("future"), TRACKED("done"), TRACKED("group"),
    {"fan-out-1000", "fan-out", .size = 1000, .pools = PEERS, .targets = {{BIT(WALL), BIT(TBB), 2}}},
    {"timers-million", "timers", .size = MILLION, .count = MILLION / 2, .pools = BIT(ASIO),
     .targets = {{BIT(WALL), BIT(SCHEDULED), 3}}},
    {"timer-memory", "timer-memory", .size = MILLION, .once = true,
     .pools = BIT(ASIO) | BIT(SCHEDULED), .targets = {{BIT(BYTES), 0, 100}}},
    {"timer-lateness", "lateness", .size = 500 * MICROSECOND, .count = 200, .pools = BIT(SCHEDULED),
     .targets = {{BIT(P50) | BIT(P99), BIT(ASIO), 1}}},
    REJECT(1), REJECT(4),
    {"one-per-ms", "sparse", .size = MILLISECOND, .count = 100, .pools = PEERS,
     .targets = {{BIT(P50) | BIT(CPU), BIT(GLIB), 1 / 1.1}}},
    {"life-cycle", "life-cycle", THREADS(1, 4), .targets = {{BIT(WALL), OWN_THREADS, 1.5}}},
    {"queue-memory", "queue-memory", .queue = MILLION, .once = true,
     .pools = PEERS & ~BIT(FORK_JOIN), .targets = {{BIT(BYTES), 0, 18}}},
};

static const struct row wider[] = {
    SHAPE("crowd", THREADS(8, 8)), SHAPE("crowd", THREADS(32, 32), .length = 2),
    SHAPE("crowd", THREADS(128, 128), .length = 4),
    SHAPE("crowd", THREADS(1, 128)), SHAPE("crowd", THREADS(32, 1)),
    SHAPE("crowd-1us", THREADS(32, 32), .work = 1000),
    SHAPE("crowd-blocking", .variant = "block", THREADS(32, 8)),
    SHAPE("sleepers", "sleepers", THREADS(1, 500), .count = 2500),
    SHAPE("odd-empty-blocking", .variant = "block"),
    SHAPE("odd-queue-1", .queue = 1),
    SHAPE("odd-queue-16-blocking", .variant = "block", .queue = 16, THREADS(3, 5), .work = 300),
    SHAPE("odd-uneven", "uneven", THREADS(2, 7)),
    SHAPE("odd-fan-out-8", "fan-out", .size = 8, .work = 5000),
    SHAPE("odd-one-per-100us", "sparse", .size = 100 * MICROSECOND, .count = 200),
    {"odd-hand-off", .queue = NO_QUEUE},
    {"odd-unbounded", .queue = UNBOUNDED},
    {"odd-futures", .variant = "future", THREADS(4, 4)},

    {"features-idle", .variant = "features-idle", .size = 1000,
     .targets = {{BIT(WALL), BIT(LIBTPOOL_PLAIN), 0.9}}},
    FEATURE("submit"), FEATURE("submit-with"), FEATURE("caller-runs"), FEATURE("on-full"),
    FEATURE("hooks"), FEATURE("measure-times"), FEATURE("shed"), FEATURE("pool-deadline"),
    FEATURE("task-deadline"), FEATURE("priorities"), FEATURE("displace"),
    {"stats-polled", .variant = "polled", .size = 100 * MICROSECOND, .pools = BIT(LIBTPOOL_PLAIN)},
    {"lanes-1", .variant = "lanes", .size = 1},
    {"lanes-16", .variant = "lanes", .size = 16},
    {"lanes-100000", .variant = "lanes", .size = 100000, .pools = BIT(LIBTPOOL_SMALL)},

    {"batch-8", "batches", .size = 8},
    {"batch-1000", "batches", .size = 1000},
    {"future-window", "future-window", .size = 100},
    {"group-next", "group-results", .size = 100},
    {"group-descriptor", "group-results", "descriptor", .size = 100},
    {"task-tree", "task-tree", .queue = UNBOUNDED},
    {"fork-join", "fork-join", .queue = UNBOUNDED},
    {"timers-due", "due-timers", .size = 100 * MICROSECOND},
    {"timers-run-now", "due-timers", "run-now", .size = 2 * SECOND},
    {"timers-1000", "timers", .size = 1000},

    {"call-in-task", .workload = "calls-in-task"},
    CALL("discard"), CALL("caller-runs"), CALL("poll-future"), CALL("poll-state"), CALL("pause"),
    CALL("stats"), CALL("metrics-text"), CALL("validate"), CALL("usable-cpus"), CALL("new-lane"),
    CALL("new-group"),
    DEEP("cancel"), DEEP("cancel-deadline"), DEEP("cancel-group"), DEEP("discard-oldest"),
    DEEP("displace"), DEEP("stats-timed"), DEEP("reconfigure"),
    {"million-shutdown-now", "mass-cancel", .queue = MILLION, .count = 1, .targets = {SIZE_FREE}},
    {"million-group-cancel", "mass-cancel", "group", .queue = MILLION, .count = 1,
     .targets = {SIZE_FREE}},
};
/* clang-format on */

static struct row with_defaults(struct row row)
{
    row.workload = row.workload ? row.workload : "stream";
    row.variant = row.variant ? row.variant : "plain";
    row.producers = row.producers ? row.producers : 1;
    row.workers = row.workers ? row.workers : 2;
    row.queue = row.queue == NO_QUEUE ? 0 : row.queue ? row.queue : 2000;
    row.length = row.length ? row.length : 1;
    row.pools |= BIT(LIBTPOOL) | (row.once ? 0 : BIT(LIBTPOOL_SHARED));
    for (size_t i = 0; i < MAX_TARGETS; i++)
        row.pools |= row.targets[i].rivals;
    return row;
}

static struct row on_one_cpu(struct row row)
{
    /* A paced row's wall time is its pace, so latency stands in for it. */
    unsigned metrics = strcmp(row.workload, "sparse") == 0 ? BIT(P50) : BIT(WALL);
    row.one_cpu = true;
    row.length = 1;
    row.pools = BIT(LIBTPOOL) | BIT(TEXTBOOK) | BIT(GLIB);
    memset(row.targets, 0, sizeof row.targets);
    row.targets[0] = (struct target){metrics, BIT(GLIB), 1};
    return row;
}

struct row *all_rows(size_t *count)
{
    struct row *rows = allocate(2 * LENGTH(headline) + LENGTH(wider), sizeof *rows);
    struct row *next = rows;
    for (size_t i = 0; i < LENGTH(headline); i++)
        *next++ = with_defaults(headline[i]);
    for (size_t i = 0; i < LENGTH(headline); i++)
        if ((rows[i].pools & BIT(GLIB)) && !rows[i].once)
            *next++ = on_one_cpu(rows[i]);
    for (size_t i = 0; i < LENGTH(wider); i++)
        *next++ = with_defaults(wider[i]);
    *count = (size_t)(next - rows);
    return rows;
}
