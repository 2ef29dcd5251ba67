/* Exact admission, the use of every worker, and blocked submitters. */
#include "probe.h"

enum {
    MOST_THREADS = 4,
    LONGEST_QUEUE = 3,
    MOST_BLOCKED = 3
};

struct rival {
    tpool *pool;
    struct probe *probe;
    unsigned tries, accepted;
};

static void *submit_in_rivalry(void *arg)
{
    struct rival *rival = arg;
    for (unsigned i = 0; i < rival->tries; i++) {
        tpool_status status = tpool_execute(rival->pool, run_probe, rival->probe);
        CHECK(status == TPOOL_OK || status == TPOOL_FULL);
        rival->accepted += status == TPOOL_OK;
    }
    return NULL;
}

static void burst_fills_exactly(rng *random)
{
    tpool_config config = {.max_threads = 1 + below(random, MOST_THREADS)};
    config.core_threads = below(random, config.max_threads + 1);
    config.queue_capacity = below(random, LONGEST_QUEUE + 1);
    tpool *pool = pool_in_any_state(random, config);
    unsigned places = config.max_threads + (unsigned)config.queue_capacity;
    struct probe probe = {0};
    struct rival first = {pool, &probe, below(random, places + 1), 0};
    struct rival second = {pool, &probe, places - first.tries + below(random, 2), 0};
    tpool__thread thread = host_spawn(submit_in_rivalry, &first);
    submit_in_rivalry(&second);
    tpool__thread_reap(thread);
    CHECK_EQUAL(first.accepted + second.accepted, places);
    sim_settle();
    CHECK_EQUAL(stats_of(pool).active, config.max_threads);
    sim_gate_open(&probe.finish);
    tpool_free(pool);
}

static void hand_off_is_never_refused(rng *random)
{
    tpool *pool = pool_in_any_state(random, (tpool_config){.max_threads = 1});
    tpool_group *group = new_group();
    tpool_lane *lane = rng_one_in(random, 4) ? new_lane(pool, 1, 0) : NULL;
    for (unsigned i = 0; i < 5; i++) {
        tpool_task task = {.run = do_nothing, .lane = lane};
        unsigned manner = below(random, 3);
        task.group = manner == 0 ? group : NULL;
        if (manner == 1) {
            CHECK_OK(outcome_of(submitted(pool, task)));
            continue;
        }
        CHECK_OK(tpool_submit(pool, &task, NULL));
        CHECK_OK(task.group ? tpool_group_wait(group, TPOOL_FOREVER)
                            : tpool_wait_idle(pool, TPOOL_FOREVER));
    }
    tpool_lane_free(lane);
    tpool_group_free(group);
    tpool_free(pool);
}

/* As many tasks in flight as there are places, and one more as soon as any has ended. */
static void window_is_never_refused(rng *random)
{
    tpool_config config = {.max_threads = 1 + below(random, 2)};
    config.queue_capacity = below(random, LONGEST_QUEUE);
    tpool *pool = pool_in_any_state(random, config);
    tpool_future *window[2 + LONGEST_QUEUE] = {0};
    size_t places = config.max_threads + config.queue_capacity;
    tpool_task task = {.run = do_nothing, .priority = (int)below(random, 3) - 1};
    bool paused = rng_one_in(random, 4);
    if (paused)
        tpool_pause(pool);
    for (size_t i = 0; i < 3 * places; i++) {
        tpool_future **future = &window[i % places];
        if (*future) {
            if (paused && !task.expire_after)
                CHECK(tpool_future_cancel(*future));
            /* Polling sees the outcome sooner than any wait. */
            for (unsigned polls = below(random, 40);
                 polls > 0 && tpool_future_wait(*future, 0, NULL) == TPOOL_TIMEOUT; polls--)
                continue;
            outcome_of(*future);
        } else if (i == 0 && rng_one_in(random, 3)) {
            task.expire_after = TPOOL_US(5);
        }
        *future = submitted(pool, task);
    }
    tpool_free(pool);
    for (size_t i = 0; i < places; i++)
        tpool_future_free(window[i]);
}

static int start_briefly(void **worker_data, void *context)
{
    *worker_data = context;
    return (int)tpool_sleep(TPOOL_US(20));
}

struct barrier {
    unsigned missing;
    struct sim_gate complete;
};

static int meet(void *arg)
{
    struct barrier *barrier = arg;
    if (--barrier->missing == 0)
        sim_gate_open(&barrier->complete);
    sim_gate_pass(&barrier->complete);
    return 0;
}

static void send_to_barrier(tpool *pool, tpool_lane *lane, struct barrier *barrier, size_t count,
                            rng *random)
{
    tpool_task tasks[MOST_THREADS];
    size_t taken = 0;
    for (size_t i = 0; i < count; i++)
        tasks[i] =
            (tpool_task){.run = meet, .arg = barrier, .lane = below(random, 2) ? lane : NULL};
    unsigned timers_one_in = PICK(random, 1, 8, 8);
    if (rng_one_in(random, 3))
        CHECK_OK(tpool_submit_batch(pool, tasks, count, NULL, &taken));
    for (; taken < count; taken++)
        CHECK_OK(rng_one_in(random, timers_one_in)
                     ? tpool_schedule(pool, &tasks[taken], &(tpool_timer){.delay = 3000}, NULL)
                     : tpool_submit(pool, &tasks[taken], NULL));
}

static void barrier_gets_every_worker(rng *random)
{
    struct barrier barrier = {.missing = 2 + below(random, MOST_THREADS - 1)};
    tpool_config config = {.max_threads = barrier.missing, .queue_capacity = TPOOL_UNBOUNDED};
    config.core_threads = rng_one_in(random, 2) ? config.max_threads : 0;
    bool grows = rng_one_in(random, 4), pauses = rng_one_in(random, 4);
    config.factory.on_thread_start = rng_one_in(random, 3) ? start_briefly : NULL;
    bool steady = rng_one_in(random, 2);
    if (steady)
        sim_steady_clock();
    tpool_config small = {.core_threads = 1, .queue_capacity = TPOOL_UNBOUNDED};
    tpool *pool = pool_in_any_state(random, config);
    tpool_lane *lane = rng_one_in(random, 3) ? new_lane(pool, MOST_THREADS, 0) : NULL;
    if (grows)
        CHECK_OK(tpool_reconfigure(pool, &small));
    tpool_lane *strict = rng_one_in(random, 2) ? new_lane(pool, 1, TPOOL_UNBOUNDED) : NULL;
    for (unsigned flood = rng_one_in(random, 3) ? 0 : below(random, strict ? 3 : 8); flood > 0;
         flood--)
        CHECK_OK(tpool_submit(pool, &(tpool_task){.run = do_nothing, .lane = strict}, NULL));
    size_t others = barrier.missing - (strict != NULL);
    if (strict)
        CHECK_OK(
            tpool_submit(pool, &(tpool_task){.run = meet, .arg = &barrier, .lane = strict}, NULL));
    if (pauses)
        tpool_pause(pool);
    send_to_barrier(pool, lane, &barrier, others, random);
    if (grows)
        CHECK_OK(tpool_reconfigure(pool, &config));
    if (pauses)
        tpool_unpause(pool);
    tpool__time sent = tpool__now();
    sim_gate_pass(&barrier.complete);
    /* Not thanks to some retry. */
    CHECK(!steady || tpool__now() - sent < TPOOL_MS(20));
    tpool_lane_free(strict);
    tpool_lane_free(lane);
    tpool_free(pool);
}

struct submitter {
    tpool *pool;
    tpool_lane *lane;
    tpool__thread thread;
    struct probe probe;
    tpool_status status;
    bool returned;
};

static void *submit_blocking(void *arg)
{
    struct submitter *self = arg;
    tpool_task task = {.run = run_probe, .arg = &self->probe, .lane = self->lane};
    self->status = tpool_submit_with(self->pool, &task, TPOOL_REJECT_BLOCK, TPOOL_FOREVER, NULL);
    self->returned = true;
    return NULL;
}

/* A pool with one task running, one queued, and submitters blocked in a known order. */
struct jam {
    tpool *pool;
    tpool_lane *lane;
    struct probe running, queued;
    struct submitter line[MOST_BLOCKED];
    unsigned length;
};

static void make_jam(struct jam *jam, rng *random, tpool_duration expire_after)
{
    sim_steady_clock();
    jam->pool = pool_in_any_state(random, (tpool_config){.max_threads = 1, .queue_capacity = 1});
    jam->lane = rng_one_in(random, 3) ? new_lane(jam->pool, 1, 1) : NULL;
    submit_probe(jam->pool, &jam->running, (tpool_task){.lane = jam->lane});
    submit_probe(jam->pool, &jam->queued,
                 (tpool_task){.lane = jam->lane, .expire_after = expire_after});
    jam->length = 1 + below(random, MOST_BLOCKED);
    for (unsigned i = 0; i < jam->length; i++) {
        jam->line[i] = (struct submitter){.pool = jam->pool, .lane = jam->lane};
        jam->line[i].thread = host_spawn(submit_blocking, &jam->line[i]);
        sim_settle();
    }
    CHECK_EQUAL(stats_of(jam->pool).blocked, jam->length);
}

static void end_jam(struct jam *jam, tpool_status submits)
{
    for (unsigned i = 0; i < jam->length; i++) {
        sim_gate_open(&jam->line[i].probe.finish);
        tpool__thread_reap(jam->line[i].thread);
        CHECK_EQUAL(jam->line[i].status, submits);
    }
    tpool_lane_free(jam->lane);
}

static void room_goes_to_the_first_in_line(rng *random)
{
    enum {
        FINISH,
        CANCEL,
        EXPIRE,
        WAYS
    };
    unsigned way = below(random, WAYS);
    struct jam jam;
    make_jam(&jam, random, way == EXPIRE ? TPOOL_SEC(1) : 0);
    if (way == FINISH)
        sim_gate_open(&jam.running.finish);
    else if (way == CANCEL)
        CHECK(tpool_future_cancel(jam.queued.future));
    else
        CHECK_EQUAL(tpool_future_wait(jam.queued.future, TPOOL_FOREVER, NULL), TPOOL_EXPIRED);
    /* A newcomer must not take the place. */
    tpool_task newcomer = {.run = do_nothing, .lane = jam.lane};
    CHECK_EQUAL(tpool_submit(jam.pool, &newcomer, NULL), TPOOL_FULL);
    sim_settle();
    for (unsigned i = 0; i < jam.length; i++)
        CHECK_EQUAL(jam.line[i].returned, i == 0);
    finish_probe(&jam.running, TPOOL_OK);
    finish_probe(&jam.queued, way == FINISH   ? TPOOL_OK
                              : way == CANCEL ? TPOOL_CANCELLED
                                              : TPOOL_EXPIRED);
    end_jam(&jam, TPOOL_OK);
    tpool_free(jam.pool);
}

/* The place is freed just as the submitter decides to wait, by a worker that then gets stuck. */
static void last_place_is_not_missed(rng *random)
{
    tpool *pool = pool_in_any_state(random, (tpool_config){.max_threads = 1, .queue_capacity = 1});
    struct probe brief = {0}, stuck = {0};
    CHECK_OK(tpool_execute(pool, run_probe, &brief));
    CHECK_OK(tpool_execute(pool, run_probe, &stuck));
    sim_gate_pass(&brief.started);
    sim_gate_open(&brief.finish);
    CHECK_OK(tpool_submit_with(pool, &(tpool_task){.run = do_nothing}, TPOOL_REJECT_BLOCK,
                               TPOOL_FOREVER, NULL));
    sim_gate_open(&stuck.finish);
    tpool_free(pool);
}

static void *finish_after_closing(void *arg)
{
    struct jam *jam = arg;
    sim_settle();
    sim_gate_open(&jam->running.finish);
    sim_gate_open(&jam->queued.finish);
    return NULL;
}

static void free_wakes_the_blocked(rng *random)
{
    struct jam jam;
    make_jam(&jam, random, 0);
    tpool__thread thread = host_spawn(finish_after_closing, &jam);
    if (rng_one_in(random, 2)) {
        /* Now the pool can end at once, while the submitters are still on their way out. */
        tpool_shutdown(jam.pool);
        sim_gate_open(&jam.running.finish);
        sim_gate_open(&jam.queued.finish);
    }
    tpool_free(jam.pool);
    tpool__thread_reap(thread);
    finish_probe(&jam.running, TPOOL_OK);
    finish_probe(&jam.queued, TPOOL_OK);
    end_jam(&jam, TPOOL_CLOSED);
}

const struct scenario admission_scenarios[] = {
    {"burst-fills-exactly", burst_fills_exactly, 3},
    {"hand-off-is-never-refused", hand_off_is_never_refused, 3},
    {"window-is-never-refused", window_is_never_refused, 3},
    {"barrier-gets-every-worker", barrier_gets_every_worker, 5},
    {"room-goes-to-the-first-in-line", room_goes_to_the_first_in_line, 2},
    {"last-place-is-not-missed", last_place_is_not_missed, 3},
    {"free-wakes-the-blocked", free_wakes_the_blocked, 2},
    {0},
};
