/* Each thread counts the tasks that it ran, and sums their numbers, in memory of its own. */
#include "runner/runner.h"

#include <stdatomic.h>
#include <sys/queue.h>

#define SHORTEST_NAP 20000
#define LONGEST_NAP 5000000
#define PATIENCE INT64_C(10000000000)

struct tally {
    _Alignas(CACHE_LINE) _Atomic uint64_t count, sum;
    uint64_t state; /* carried from task to task, so that the CPU cannot overlap their work */
    bool listed;
    LIST_ENTRY(tally) link;
};

struct total {
    uint64_t count, sum;
};

static _Thread_local struct tally mine;
static struct {
    _Alignas(CACHE_LINE) uint64_t steps;
} work;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, tally) living; /* lock */
static struct total retired;      /* lock */
static struct total at_reset;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_exit;

static void add(struct total *total, struct tally *tally)
{
    total->count += atomic_load_explicit(&tally->count, memory_order_acquire);
    total->sum += atomic_load_explicit(&tally->sum, memory_order_relaxed);
}

static void retire(void *arg)
{
    struct tally *tally = arg;
    pthread_mutex_lock(&lock);
    add(&retired, tally);
    LIST_REMOVE(tally, link);
    pthread_mutex_unlock(&lock);
}

static void make_key(void)
{
    REQUIRE(pthread_key_create(&thread_exit, retire) == 0, "out of thread keys");
}

static __attribute__((noinline)) void enlist(void)
{
    pthread_once(&once, make_key);
    pthread_setspecific(thread_exit, &mine);
    mine.listed = true;
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&living, &mine, link);
    pthread_mutex_unlock(&lock);
}

static struct total grand_total(void)
{
    pthread_mutex_lock(&lock);
    struct total total = retired;
    for (struct tally *tally = LIST_FIRST(&living); tally; tally = LIST_NEXT(tally, link))
        add(&total, tally);
    pthread_mutex_unlock(&lock);
    return total;
}

void tally_reset(uint64_t steps)
{
    work.steps = steps;
    at_reset = grand_total();
}

int tally_task(void *arg)
{
    if (!mine.listed)
        enlist();
    if (work.steps)
        mine.state = spin(mine.state, work.steps);
    uint64_t sum = atomic_load_explicit(&mine.sum, memory_order_relaxed);
    uint64_t count = atomic_load_explicit(&mine.count, memory_order_relaxed);
    atomic_store_explicit(&mine.sum, sum + (uintptr_t)arg, memory_order_relaxed);
    atomic_store_explicit(&mine.count, count + 1, memory_order_release);
    return 0;
}

/* Naps for half of the estimated remainder: steady polling would take CPU from the workers. */
void tally_await(size_t count)
{
    int64_t nap = SHORTEST_NAP, progressed = clock_now();
    uint64_t ran = grand_total().count - at_reset.count;
    while (ran < count) {
        sleep_for(nap);
        uint64_t before = ran;
        int64_t time = clock_now();
        ran = grand_total().count - at_reset.count;
        if (ran > before && ran < count) {
            nap = (time - progressed) * (int64_t)(count - ran) / (int64_t)(ran - before) / 2;
            nap = nap < SHORTEST_NAP ? SHORTEST_NAP : nap > LONGEST_NAP ? LONGEST_NAP : nap;
            progressed = time;
        }
        REQUIRE(time - progressed < PATIENCE, "only %zu of %zu tasks ran", (size_t)ran, count);
    }
    struct total total = grand_total();
    REQUIRE(total.count - at_reset.count == count &&
                total.sum - at_reset.sum == (uint64_t)count * (count + 1) / 2,
            "the tasks that ran are not the %zu that were submitted", count);
}
