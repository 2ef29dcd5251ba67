/* An open loop: every arrival is planned beforehand, and none waits for an answer. */
#include "overload/overload.h"

#include <math.h>
#include <stdlib.h>

#define BURST_WORK (80 * MILLISECOND)
#define STRAGGLER_SHARE 0.01
#define STRAGGLER_FACTOR 100

struct planner {
    struct run *run;
    size_t room;
    unsigned short random[3];
};

static double exponential(struct planner *planner, double mean)
{
    return -mean * log1p(-erand48(planner->random));
}

static void plan_request(struct planner *planner, double time, bool high)
{
    struct run *run = planner->run;
    if (run->count == planner->room) {
        planner->room = 2 * planner->room + 1024;
        struct request *grown = reallocarray(run->requests, planner->room, sizeof *grown);
        REQUIRE(grown, "no memory for %zu requests", planner->room);
        run->requests = grown;
    }
    double mean = (double)run->cell->mean;
    if (run->cell->scenario->stragglers && erand48(planner->random) < STRAGGLER_SHARE)
        mean *= STRAGGLER_FACTOR;
    run->requests[run->count++] = (struct request){.run = run,
                                                   .planned = (int64_t)time,
                                                   .service = (int64_t)exponential(planner, mean),
                                                   .high = high};
}

/* The seed leaves the arm out, so every arm meets the same requests. */
static void plan(struct run *run)
{
    const struct cell *cell = run->cell;
    const struct scenario *scenario = cell->scenario;
    uint64_t seed = spin(cell->seed + (uint64_t)cell->mean, 3);
    struct planner planner = {
        run, .random = {(uint16_t)(seed >> 16), (uint16_t)(seed >> 32), (uint16_t)(seed >> 48)}};
    double stretch = scenario->stragglers ? 1 + STRAGGLER_SHARE * (STRAGGLER_FACTOR - 1) : 1;
    double capacity = WORKERS / ((double)cell->mean * stretch + cell->overhead);

    for (size_t i = 0; i < MAX_PHASES; i++) {
        const struct phase *phase = &scenario->phases[i];
        run->phase_starts[i + 1] = run->phase_starts[i] + phase_length(phase, cell->mean);
        double time = (double)run->phase_starts[i], end = (double)run->phase_starts[i + 1];
        double load = phase->load + scenario->high_load;
        for (long left = phase->burst ? lround(capacity * BURST_WORK) : 0; left > 0; left--)
            plan_request(&planner, time, false);
        while (load > 0 && (time += exponential(&planner, 1 / (load * capacity))) < end)
            plan_request(&planner, time, erand48(planner.random) * load < scenario->high_load);
    }
}

static int64_t elapsed(const struct run *run)
{
    return clock_now() - run->origin;
}

/* After the last phase, its run times stay in force. */
static int64_t mean_at(const struct run *run, int64_t time)
{
    const struct phase *phases = run->cell->scenario->phases;
    size_t i = 0;
    while (i + 1 < MAX_PHASES && phases[i + 1].intervals && time >= run->phase_starts[i + 1])
        i++;
    return phase_mean(&phases[i], run->cell->mean);
}

static int serve(void *arg)
{
    static _Thread_local int64_t previous_end;
    struct request *request = arg;
    request->started = elapsed(request->run);
    request->overrun = request->started - previous_end;
    int64_t mean = mean_at(request->run, request->started);
    request->service *= mean / request->run->cell->mean;
    request->deadline = request->planned + client_deadline(mean);
    previous_end = request->started + request->service;
    /* Only the end of the run cuts this short, and by then every deadline has passed. */
    tpool_sleep(request->service);
    return 0;
}

static void record_outcome(void *arg, tpool_status outcome, int result)
{
    (void)result;
    struct request *request = arg;
    request->finished = elapsed(request->run);
    request->outcome = outcome;
    request->endings++;
}

static void offer(tpool *pool, struct request *request)
{
    tpool_task task = {.run = serve,
                       .arg = request,
                       .done = record_outcome,
                       .priority = request->high ? TPOOL_PRIORITY_HIGH : TPOOL_PRIORITY_NORMAL};
    tpool_status status = tpool_submit(pool, &task, NULL);
    REQUIRE(status == TPOOL_OK || status == TPOOL_FULL, "submit: %s", tpool_strerror(status));
    if (status == TPOOL_FULL)
        record_outcome(request, status, 0);
}

/* Wakes at most ten times in a mean run time, which leaves the CPUs to the cells beside it. */
static void generate(struct run *run, tpool *pool)
{
    int64_t tick = run->cell->mean / 10;
    run->origin = clock_now();
    for (struct request *next = run->requests; next < run->requests + run->count; next++) {
        if (next->planned > elapsed(run))
            sleep_until(run->origin + (next->planned + tick - 1) / tick * tick);
        next->submitted = elapsed(run);
        offer(pool, next);
    }
    sleep_until(run->origin + run->phase_starts[MAX_PHASES]);
}

void run_cell(struct cell *cell)
{
    struct run run = {.cell = cell};
    plan(&run);
    tpool_config config = arm_config(cell->arm, cell->mean);
    config.displace = cell->scenario->high_load > 0;
    tpool *pool;
    REQUIRE(tpool_new(&config, &pool) == TPOOL_OK && tpool_prestart(pool) == TPOOL_OK,
            "%s: cannot start a pool", cell->name);
    generate(&run, pool);
    int64_t last_deadline = client_deadline(mean_at(&run, elapsed(&run)));
    REQUIRE(tpool_shutdown_within(pool, last_deadline, MINUTE) != TPOOL_TIMEOUT,
            "%s: the pool does not stop", cell->name);
    tpool_get_stats(pool, &run.stats);
    tpool_free(pool);
    cell->result = score(&run);
    free(run.requests);
}
