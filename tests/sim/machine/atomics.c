/* Atomics that give no more than their memory order promises.
 *
 * Only a release that an acquire reads orders two threads. In half of the schedules a load may also
 * return the value before the last one, where C11 allows that, as a store buffer would. */
#include "machine.h"

/* A store is visible to all after this many steps. */
enum {
    STALE_STEPS = 40
};

static bool acquires(memory_order order)
{
    return order != memory_order_relaxed && order != memory_order_release;
}

static bool releases(memory_order order)
{
    return order >= memory_order_release;
}

static struct history *begin(const char *operation, const tpool__atomic *atomic, unsigned access,
                             const void *site)
{
    step(operation, atomic, site);
    check_access(atomic, sizeof *atomic, ACCESS_ATOMIC | access, site);
    struct history *history = history_of(atomic);
    uint64_t value = atomic_load_explicit(&atomic->value, memory_order_relaxed);
    if (history->value != value) /* the memory was initialised anew */
        *history = (struct history){.value = value};
    return history;
}

static bool may_miss_last_write(const struct history *history, memory_order order)
{
    const struct thread *self = machine.current;
    return machine.stale_loads && machine.steps - history->written_at_step < STALE_STEPS &&
           history->written_at_clock > self->clocks.of[history->writer] && !history->seen &&
           !(history->sequential && order == memory_order_seq_cst);
}

static uint64_t read_last(struct history *history, memory_order order)
{
    history->seen |= history->writer != machine.current->number;
    if (acquires(order))
        acquire(&history->released);
    return history->value;
}

/* A read-modify-write carries earlier releases on to its own readers; a store does not. */
static void write_next(tpool__atomic *atomic, struct history *history, uint64_t value,
                       memory_order order, bool carries)
{
    const struct thread *self = machine.current;
    history->value_before = history->value;
    history->released_before = history->released;
    history->value = value;
    history->writer = self->number;
    history->written_at_step = machine.steps;
    history->written_at_clock = self->clocks.of[self->number];
    history->seen = false;
    history->sequential = order == memory_order_seq_cst;
    if (!carries)
        history->released = (struct clocks){0};
    if (releases(order))
        release(&history->released);
    atomic_store_explicit(&atomic->value, value, memory_order_relaxed);
}

uint64_t tpool__load(const tpool__atomic *atomic, memory_order order)
{
    struct history *history = begin("load", atomic, ACCESS_READ, CALLER);
    if (!may_miss_last_write(history, order) || rng_one_in(&machine.random, 2))
        return read_last(history, order);
    machine.current->operation = "that load was stale";
    if (sim_tracing)
        trace_step(atomic);
    if (acquires(order))
        acquire(&history->released_before);
    return history->value_before;
}

void tpool__store(tpool__atomic *atomic, uint64_t value, memory_order order)
{
    write_next(atomic, begin("store", atomic, ACCESS_WRITE, CALLER), value, order, false);
}

static uint64_t modify(tpool__atomic *atomic, uint64_t amount, uint64_t bits, memory_order order,
                       const void *site)
{
    struct history *history = begin("modify", atomic, ACCESS_WRITE, site);
    uint64_t old = read_last(history, order);
    write_next(atomic, history, (old + amount) | bits, order, true);
    return old;
}

uint64_t tpool__add(tpool__atomic *atomic, uint64_t amount, memory_order order)
{
    return modify(atomic, amount, 0, order, CALLER);
}

uint64_t tpool__sub(tpool__atomic *atomic, uint64_t amount, memory_order order)
{
    return modify(atomic, -amount, 0, order, CALLER);
}

uint64_t tpool__or(tpool__atomic *atomic, uint64_t bits, memory_order order)
{
    return modify(atomic, 0, bits, order, CALLER);
}

bool tpool__cas(tpool__atomic *atomic, uint64_t *expected, uint64_t value)
{
    struct history *history = begin("compare and swap", atomic, ACCESS_WRITE, CALLER);
    uint64_t old = read_last(history, memory_order_acquire);
    if (old != *expected) {
        *expected = old;
        return false;
    }
    write_next(atomic, history, value, memory_order_acq_rel, true);
    return true;
}
