/* A worker's loop: claim the next task without the lock if it can, else under it, else wait. */
#include "admission.h"
#include "run.h"
#include "spin.h"
#include "threads.h"
#include "timing.h"

enum {
    /* After losing a race for the head, so that the winner keeps the line for a run of tasks. */
    PAUSES_AFTER_LOST_RACE = 48,
    /* After catching up with a stream, so that its submitter gets whole lines ahead. */
    PAUSES_AFTER_STREAM = 48,
    SLOTS_TO_PREFETCH = 32,
};

enum claim {
    CLAIMED,
    CLAIM_NOTHING,
    CLAIM_NEEDS_LOCK
};

/* held is TAKE_RUNNING if the worker still holds the place of a plain task that has returned, else
 * 0. That place is given up, unless the answer is CLAIM_NEEDS_LOCK. */
static TPOOL__INLINE enum claim claim_head(tpool *pool, const struct segment *pin, uint64_t held,
                                           struct entry *entry)
{
    for (;;) {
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
            tpool__relax(PAUSES_AFTER_LOST_RACE);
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
    if (!pool->may_spin || !spin_begin(&spin, &worker->spin))
        return CLAIM_NOTHING;
    for (unsigned pauses = after_stream ? PAUSES_AFTER_STREAM : 1; spin_again(&spin, pauses);
         pauses = 1) {
        enum claim claim = claim_head(pool, worker->pin, 0, entry);
        if (claim != CLAIM_NOTHING) {
            spin_succeeded(&spin);
            return claim;
        }
    }
    return CLAIM_NOTHING;
}

/* What a worker brings back to the lock. */
struct shift {
    bool holds_place; /* of a plain task that has returned */
    bool failed;      /* that task did */
    bool has_spun;    /* since its last task */
};

static TPOOL__INLINE void run_work(struct worker *worker, struct tpool__frame *frame,
                                   struct work work, struct shift *shift)
{
    if (work.job) {
        *shift = (struct shift){0};
        tpool__run_on_worker(worker, frame, work.job);
    } else {
        *shift = (struct shift){.holds_place = true, .failed = run_body(frame, work) != 0};
    }
}

/* Runs tasks, beginning with first if it has a function, until the lock is needed. */
static struct shift work_without_lock(struct worker *worker, struct tpool__frame *frame,
                                      struct work first)
{
    tpool *pool = worker->pool;
    const struct segment *pin = worker->pin;
    struct shift shift = {0};
    if (first.run)
        run_work(worker, frame, first, &shift);
    for (size_t streak = 0; !shift.failed; streak++) {
        struct entry entry;
        enum claim claim = claim_head(pool, pin, shift.holds_place ? TAKE_RUNNING : 0, &entry);
        if (TPOOL__UNLIKELY(claim == CLAIM_NOTHING)) {
            shift = (struct shift){.has_spun = true};
            claim = spin_for_claim(worker, streak > 0, &entry);
            streak = (size_t)-1;
        }
        if (TPOOL__UNLIKELY(claim != CLAIMED))
            break;
        run_work(worker, frame, work_of_entry(entry), &shift);
    }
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

/* A pool that sheds grows to its maximum first. True if the lock was let go. */
static bool relieve_overload(tpool *pool)
{
    if (tpool__wants_worker(pool) && tpool__now() >= pool->restart_at) {
        count_as_busy(pool, true);
        tpool__start_worker(pool, DONT_WAIT_FOR_HOOK);
        count_as_busy(pool, false);
        return true;
    }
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
        tpool__ring_shrink(&pool->backlog.ring);
    }
}

/* False if the worker should retire. Work with no function means: look again without the lock. */
static bool take_under_lock(struct worker *worker, bool may_spin, struct work *work)
{
    tpool *pool = worker->pool;
    for (;;) {
        tpool__pool_freeze(pool);
        if (pool->threads > pool->config.max_threads || pool_is_drained(pool))
            return false;
        tpool__serve_line(pool, NULL);
        if (pool_starts_tasks(pool) && backlog_runnable(&pool->backlog) > 0) {
            if (pool->config.shed && relieve_overload(pool))
                continue;
            *work = tpool__backlog_next(&pool->backlog);
            if (tpool__take_to_run(pool, *work)) {
                pool->running++;
                return true;
            }
            drop_on_worker(pool, *work, TPOOL_EXPIRED);
        } else if (may_spin) {
            *work = (struct work){0};
            return true;
        } else {
            tpool__ring_unpin(&worker->pin);
            give_back_burst_memory(pool);
            if (!tpool__park(worker))
                return false;
        }
    }
}

void tpool__work(struct worker *worker, struct tpool__frame *frame)
{
    tpool *pool = worker->pool;
    struct work work;
    bool may_spin = pool->may_spin;
    while (take_under_lock(worker, may_spin, &work)) {
        tpool__ring_pin(&pool->backlog.ring, &worker->pin);
        tpool__pool_unlock(pool);
        struct shift shift = work_without_lock(worker, frame, work);
        may_spin = pool->may_spin && !shift.has_spun && (work.run || shift.holds_place);
        tpool__pool_lock(pool);
        if (shift.holds_place) {
            tpool__pool_freeze(pool);
            pool->running--;
            pool->failed += shift.failed;
        }
    }
}
