/* What the machine is like just now. */
#include "driver/driver.h"

#include <stdatomic.h>

#define BURSTS 9
#define TRIPS 100
/* Round trips take about 100 ns through a shared cache, and about 450 ns without one. */
#define FAR_ROUND_TRIP 250

const char *const mode_names[] = {"near", "far", "mixed"};

static struct {
    _Alignas(CACHE_LINE) atomic_bool served;
} ball;

static void *return_ball(void *unused)
{
    pin_to_cpu(1);
    for (int trip = 0; trip < BURSTS * TRIPS; trip++) {
        while (!atomic_load_explicit(&ball.served, memory_order_acquire))
            continue;
        atomic_store_explicit(&ball.served, false, memory_order_release);
    }
    return unused;
}

static void *serve_ball(void *round_trip)
{
    pthread_t partner = start_thread(return_ball, NULL);
    pin_to_cpu(0);
    double times[BURSTS];
    for (int burst = 0; burst < BURSTS; burst++) {
        int64_t start = clock_now();
        for (int trip = 0; trip < TRIPS; trip++) {
            atomic_store_explicit(&ball.served, true, memory_order_release);
            while (atomic_load_explicit(&ball.served, memory_order_acquire))
                continue;
        }
        times[burst] = (double)(clock_now() - start) / TRIPS;
    }
    pthread_join(partner, NULL);
    *(double *)round_trip = quantile(times, BURSTS, 0.5);
    return NULL;
}

enum mode probe_mode(void)
{
    double round_trip = 0;
    if (cpu_count() > 1)
        pthread_join(start_thread(serve_ball, &round_trip), NULL);
    return round_trip < FAR_ROUND_TRIP ? MODE_NEAR : MODE_FAR;
}

double steps_per_nanosecond(void)
{
    const uint64_t steps = 1000000;
    static volatile uint64_t state;
    double rates[BURSTS];
    for (int burst = 0; burst < BURSTS; burst++) {
        int64_t start = cpu_time(CLOCK_THREAD_CPUTIME_ID);
        state = spin(state, steps);
        rates[burst] = (double)steps / (double)(cpu_time(CLOCK_THREAD_CPUTIME_ID) - start);
    }
    return quantile(rates, BURSTS, 0.5);
}
