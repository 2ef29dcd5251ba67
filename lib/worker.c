/* A worker's loop: claim the next task without the lock if it can, else under it, else wait. */
#include "admission.h"
#include "run.h"
#include "spin.h"
#include "threads.h"
#include "timing.h"

enum {
    /* After losing several races in a row for the head, so that a crowd thins out. */
    MOST_PAUSES_AFTER_LOST_RACE = 64,
    /* After catching up with a stream, so that its submitter gets whole lines ahead. */
    PAUSES_AFTER_STREAM = 96,
};

enum claim {
    CLAIMED,
    CLAIM_NOTHING,
    CLAIM_NEEDS_LOCK
};

/* held is what the take word still counts for the worker's last task. That is given up, unless the
 * answer is CLAIM_NEEDS_LOCK. */
static TPOOL__INLINE enum claim claim_head(tpool *pool, const struct segment *pin, uint64_t held,
                                           struct entry *entry)
{
    for (unsigned pauses = 0;;) {
        if (held)
            tpool__prefetch_write(&pool->take); /* one transfer, not one to read and one to write */
        uint64_t word = tpool__load(&pool->take, memory_order_acquire);
        const struct slot *slot = segment_peek(pin, take_head(word), TAKE_HEAD_MASK);
        if (TPOOL__UNLIKELY((word & TAKE_GATED) || !slot))
            return CLAIM_NEEDS_LOCK;
        *entry = slot_read(slot);
        if (TPOOL__LIKELY(entry->what >= SLOT_JOB)) {
            if (entry->what == SLOT_JOB)
                tpool__prefetch_write(entry->arg);
            if (TPOOL__LIKELY(
                    tpool__cas(&pool->take, &word, word + TAKE_HEAD + TAKE_RUNNING - held)))
                return CLAIMED;
            tpool__relax(pauses);
            if (pauses < MOST_PAUSES_AFTER_LOST_RACE)
                pauses = pauses ? pauses * 4 : 1;
        } else if (entry->what != SLOT_EMPTY || (word & TAKE_REPORT)) {
            return CLAIM_NEEDS_LOCK;
        } else if (!held || tpool__cas(&pool->take, &word, word - held)) {
            return CLAIM_NOTHING;
        }
    }
}

static enum claim spin_for_claim(struct worker *worker, bool after_stream, struct entry *entry)
{
    tpool *pool = worker->pool;
    struct spin spin;
    if (!spin_begin(&spin, &worker->spin))
        return CLAIM_NOTHING;
    uint64_t head = take_head(tpool__load(&pool->take, memory_order_relaxed));
    enum claim claim = CLAIM_NOTHING;
    if (pool->may_spin) {
        for (unsigned pauses = after_stream ? PAUSES_AFTER_STREAM : 1;
             claim == CLAIM_NOTHING && spin_again(&spin, pauses); pauses = 1)
            claim = claim_head(pool, worker->pin, 0, entry);
    } else {
        /* With one CPU there is nothing to spin for. But a worker that parks at once is woken for
         * every few tasks, so it first lets the submitters run. */
        spin_yield_once(&spin);
        claim = claim_head(pool, worker->pin, 0, entry);
    }
    /* If others ran tasks meanwhile, staying awake has spared the submitter a wake-up call. */
    spin_end(&spin, (claim != CLAIM_NOTHING && !spin_lost_slice(&spin)) ||
                        take_head(tpool__load(&pool->take, memory_order_relaxed)) - head > 1);
    return claim;
}

/* What is left to do for the task that a worker has just run. */
struct shift {
    uint64_t held; /* its count in the take word: TAKE_RUNNING, TAKE_FINISHING or 0 */
    bool ends_under_lock;
    int result;             /* for that */
    struct job *unresolved; /* a job that succeeded, and whose done has returned */
    bool has_waited;        /* since then, so the next step is to park */
};

static TPOOL__INLINE void leave_job(struct tpool__frame *frame)
{
    frame_set_job(frame, NULL);
    frame->kind = FRAME_TASK;
}

/* A worker counts as busy only while the user's code may run. It is free again before the future
 * resolves, so that whoever waited finds it idle. In the common case the next claim frees it. */
static TPOOL__INLINE struct shift run_job(struct worker *worker, struct tpool__frame *frame,
                                          struct work work)
{
    struct job *job = work.job;
    int result = run_in_frame(frame, work);
    if (result != 0 || (job->flags & (JOB_MANAGED | JOB_MAY_STOP_GROUP)))
        return (struct shift){.held = TAKE_RUNNING, .ends_under_lock = true, .result = result};
    /* The step that uncounts the task releases this. */
    tpool__store(&worker->resolving, 1, memory_order_relaxed);
    struct shift shift = {.held = TAKE_RUNNING, .unresolved = job};
    if (job->done) {
        step_down(worker->pool, TAKE_RUNNING, TAKE_FINISHING);
        shift.held = TAKE_FINISHING;
        job->done(work.arg, TPOOL_OK, 0);
    }
    leave_job(frame);
    return shift;
}

static TPOOL__INLINE struct shift run_work(struct worker *worker, struct tpool__frame *frame,
                                           struct work work)
{
    worker->idle_since = 0;
    if (work.job)
        return run_job(worker, frame, work);
    int result = run_body(frame, work);
    return (struct shift){.held = TAKE_RUNNING, .ends_under_lock = result != 0, .result = result};
}

/* Runs tasks until the lock is needed. */
static struct shift work_without_lock(struct worker *worker, struct tpool__frame *frame,
                                      struct shift shift)
{
    tpool *pool = worker->pool;
    const struct segment *pin = worker->pin;
    struct slab_debt debt = {0};
    for (bool streaming = false; !shift.ends_under_lock;) {
        struct entry entry;
        enum claim claim = claim_head(pool, pin, shift.held, &entry);
        if (shift.unresolved) {
            if (claim == CLAIM_NEEDS_LOCK)
                step_down(pool, shift.held, 0);
            resolve_job(shift.unresolved, TPOOL_OK, 0, &debt);
            tpool__store(&worker->resolving, 0, memory_order_release);
            shift = (struct shift){0};
        }
        if (TPOOL__LIKELY(claim == CLAIMED)) {
            streaming = true;
        } else if (claim == CLAIM_NOTHING) {
            shift = (struct shift){.has_waited = true};
            claim = spin_for_claim(worker, streaming, &entry);
            streaming = false;
        }
        if (TPOOL__UNLIKELY(claim != CLAIMED))
            break;
        shift = run_work(worker, frame, work_of_entry(entry));
    }
    slab_debt_pay(&debt);
    return shift;
}

/* Starting threads and ending dropped tasks both run the user's code, so the worker is busy. */
static void count_as_busy(tpool *pool, bool busy)
{
    tpool__pool_freeze(pool);
    pool->finishing = busy ? pool->finishing + 1 : pool->finishing - 1;
}

static void drop_on_worker(tpool *pool, struct work work, tpool_status why)
{
    count_as_busy(pool, true);
    tpool__end_dropped(pool, work, why);
    count_as_busy(pool, false);
}

/* True if the lock was let go. */
static bool start_wanted_worker(tpool *pool)
{
    if (!tpool__wants_worker(pool) || tpool__now() < pool->restart_at)
        return false;
    count_as_busy(pool, true);
    tpool__start_worker(pool, DONT_WAIT_FOR_HOOK);
    count_as_busy(pool, false);
    return true;
}

/* A pool that sheds grows to its maximum first. True if the lock was let go. */
static bool relieve_overload(tpool *pool)
{
    if (start_wanted_worker(pool))
        return true;
    struct work victim;
    if (!tpool__choose_to_shed(pool, &victim))
        return false;
    tpool__withdraw(pool, victim);
    drop_on_worker(pool, victim, TPOOL_SHED);
    return true;
}

static void give_back_burst_memory(tpool *pool)
{
    if (ring_has_grown(&pool->backlog.ring) && ring_count(&pool->backlog.ring) == 0 &&
        pool->parked + 1 == pool->threads) {
        tpool__slab_cursor_close(&pool->slab);
        tpool__free_spare_slabs(&pool->spare_slabs);
        tpool__ring_shrink(&pool->backlog.ring);
    }
}

enum next {
    NEXT_RUN,
    NEXT_CLAIM,
    NEXT_RETIRE
};

/* A take under the lock sends the other workers to the lock too, where each would do the same. So
 * a worker that only came for the next segment, or met a passing freeze, goes back. */
static bool can_claim_without_lock(const tpool *pool)
{
    return !pool_is_frozen(pool) && tpool__ring_peek(&pool->backlog.ring) >= SLOT_JOB;
}

static enum next take_under_lock(struct worker *worker, bool may_spin, struct work *work)
{
    tpool *pool = worker->pool;
    for (;;) {
        if (can_claim_without_lock(pool))
            return NEXT_CLAIM;
        tpool__pool_freeze(pool);
        if (pool->threads > pool->config.max_threads || pool_is_drained(pool))
            return NEXT_RETIRE;
        tpool__serve_line(pool, NULL);
        if (pool_starts_tasks(pool) && backlog_runnable(&pool->backlog) > 0) {
            if (pool->config.shed && relieve_overload(pool))
                continue;
            *work = tpool__backlog_next(&pool->backlog);
            if (tpool__take_to_run(pool, *work)) {
                pool->running++;
                return NEXT_RUN;
            }
            drop_on_worker(pool, *work, TPOOL_EXPIRED);
        } else if (may_spin) {
            return NEXT_CLAIM;
        } else {
            tpool__ring_unpin(&worker->pin);
            give_back_burst_memory(pool);
            if (!tpool__park(worker))
                return NEXT_RETIRE;
            /* Woken for a task that is already gone, it would soon be woken again. */
            may_spin = pool->may_spin && !pool_is_frozen(pool);
            if (backlog_runnable(&pool->backlog) == 0)
                worker->spin.skip = 0;
            else
                spin_note_sleep(&worker->spin, tpool__now() - worker->idle_since);
        }
    }
}

void tpool__work(struct worker *worker, struct tpool__frame *frame)
{
    tpool *pool = worker->pool;
    struct shift shift = {0};
    for (;;) {
        enum next next = NEXT_CLAIM;
        struct work work = {0};
        if (shift.ends_under_lock || !can_claim_without_lock(pool)) {
            if (shift.held) {
                tpool__end_on_worker(frame, shift.result);
                bool was_in_lane = frame->lane != NULL;
                leave_job(frame);
                if (was_in_lane)
                    start_wanted_worker(pool); /* the lane's next task counts only from now */
            }
            next = take_under_lock(worker, pool->may_spin && !shift.has_waited, &work);
            shift = (struct shift){.has_waited = true};
        }
        if (next == NEXT_RETIRE)
            return;
        tpool__ring_pin(&pool->backlog.ring, &worker->pin);
        tpool__pool_unlock(pool);
        if (next == NEXT_RUN)
            shift = run_work(worker, frame, work);
        shift = work_without_lock(worker, frame, shift);
        tpool__pool_lock(pool);
    }
}
