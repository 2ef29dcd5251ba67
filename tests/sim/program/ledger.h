/* The record of one generated program.
 *
 * Counts are relaxed C11 atomics, so that keeping them orders nothing and hides no race. Fields of
 * type int go through host_read and host_write: only the library's promises order those. */
#ifndef SIM_LEDGER_H
#define SIM_LEDGER_H

#include "program.h"

enum {
    POOLS = 2,
    LANES = 2,
    GROUPS = 2,
    STATUSES = TPOOL_NO_DESCRIPTOR + 1
};

/* Further off than any program lasts. */
#define DISTANT TPOOL_SEC(7200)

typedef _Atomic uint64_t count;

static inline uint64_t get(const count *value)
{
    return atomic_load_explicit(value, memory_order_relaxed);
}

/* These return the new value. */
static inline uint64_t up(count *value)
{
    return atomic_fetch_add_explicit(value, 1, memory_order_relaxed) + 1;
}

static inline uint64_t down(count *value)
{
    return atomic_fetch_sub_explicit(value, 1, memory_order_relaxed) - 1;
}

static inline void set(count *value, uint64_t to)
{
    atomic_store_explicit(value, to, memory_order_relaxed);
}

struct lane {
    tpool_lane *handle;
    unsigned max_active;
    count running, latest_started;
    int token;
};

struct group {
    tpool_group *handle;
    tpool_group_config config;

    count cancels, members, taken, ended[STATUSES];
};

struct pool {
    struct world *world;
    tpool *handle;
    tpool_config config; /* as it was made */
    struct lane lanes[LANES];
    /* Raised before the call. */
    count shutdowns, stops, pausers, frees;
    tpool__atomic closed; /* a shutdown has returned */
    count terminated;
    count runs, failed_runs, refusals, series, before_hooks, after_hooks;
    count dropped[STATUSES], cancelled_timers;
    uint64_t hook_seed;
    count hook_calls, starts, in_start_hook, live_workers, busy_workers, latest_started[3];
    tpool__signal ended;
};

enum behaviour {
    RETURNS,
    SLEEPS,
    AWAITS_STOP,
    ACTS,
    ADDS_MEMBER,
    FREES_POOL
};

struct task {
    struct pool *pool;
    struct lane *lane;
    struct group *group;
    tpool_task request;
    tpool_timer timer;
    bool is_timer;
    enum behaviour behaviour, done_behaviour;
    unsigned depth;
    int result;
    rng random;
    /* Storage for a short-lived group or lane that was made along with this task. */
    struct group own_group;
    struct lane own_lane;

    tpool__time submitted_at;
    uint64_t submit_ticket;
    count accept_ticket, refused; /* set once the submit has returned */
    count running, runs, dones, ends, cancels, missed, hurried, taken, stop_calls;
    int input, output, outcome, stop_token;

    /* Once shared is set, any actor may use the future. It is freed as the program ends. */
    tpool_future *future;
    tpool__atomic shared;
};

struct world {
    struct program program;
    unsigned pool_count, task_limit;
    struct pool pools[POOLS];
    struct group groups[GROUPS];
    count task_count, tickets, in_callbacks;
    struct task tasks[];
};

/* Who is making calls: an outside thread, a task or a callback. */
struct actor {
    struct world *world;
    rng *random;
    struct pool *inside;
    unsigned depth;
    enum {
        OUTSIDER,
        IN_TASK,
        IN_DONE,
        IN_HOOK
    } role;
    bool hurried; /* others depend on its next step, so it must not wait without a limit */
};

static inline bool uses(const struct world *world, unsigned features)
{
    return world->program.features & features;
}

static inline bool is_series(const struct task *task)
{
    return task->is_timer && task->timer.period;
}

/* ledger.c: what must be true, whatever the schedule. */
unsigned tasks_in(const struct world *world);
void record_submitting(struct task *task);
void record_submitted(const struct actor *actor, struct task *task, tpool_status status);
void record_refused(struct task *task);
void record_run_start(struct task *task);
void record_run_end(struct task *task);
void record_end(struct task *task, tpool_status outcome, int result);
void check_ended(const struct task *task, tpool_status outcome);
void check_stop_was_asked(const struct task *task);
tpool_stats checked_stats(struct pool *pool);
void check_at_rest(void *world);
void reconcile_pool(struct pool *pool);
void reconcile_tasks(struct world *world);

/* callbacks.c: what the pool calls. */
int run_task(void *arg);
void task_done(void *arg, tpool_status outcome, int result);
void install_callbacks(struct pool *pool, rng *random);

/* submits.c */
tpool_duration short_time(rng *random);
void linger(rng *random);
tpool_reject pick_policy(const struct world *world, rng *random);
struct task *new_task(const struct actor *actor);
void join_lane(struct task *task, struct lane *lane);
void join_group(struct task *task, struct group *group);
bool submit(const struct actor *actor, struct task *task, tpool_future **future);
void submit_batch(const struct actor *actor);
void flood(const struct actor *actor);

/* actions.c */
void act(const struct actor *actor);
void await_task(const struct actor *actor, struct task *task, tpool_future *future);
void cancel_task(struct task *task, tpool_future *future);
struct pool *pool_for(const struct actor *actor);
bool may_outwait(const struct actor *actor, const struct task *task);
bool may_tangle(const struct actor *actor);
tpool_duration time_limit(const struct actor *actor, bool may_last);
bool gave_up(const struct actor *actor, tpool_status status, tpool__time start,
             tpool_duration timeout);
void pick_timer(struct task *task, rng *random);

/* groups.c */
bool take_result(const struct actor *actor, struct group *group, tpool_duration timeout);
void cancel_group(struct group *group);
void add_member(const struct actor *actor, const struct task *member);
void use_shared_group(const struct actor *actor);
void fork_and_join(const struct actor *actor);

/* program.c */
void pick_limits(const struct world *world, rng *random, tpool_config *config);
bool open_lane(struct pool *pool, struct lane *lane, rng *random);
bool open_group(const struct world *world, struct group *group, rng *random);
void free_pool(struct pool *pool);

#endif
