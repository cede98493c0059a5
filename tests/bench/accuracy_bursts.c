/*
 * Work in bursts, each an op "early" and an op "late" of equal length by the clock. Prints the
 * seconds that were spent in each.
 *
 *     accuracy_bursts HOW PERIOD_US BURST_US SECONDS
 *
 * HOW is "sleep" (for the period), "deadline" (until its next multiple), "timerfd", or "threads":
 * a new thread for each burst, with no pause.
 */
#include "../workloads/work.h"

#include <opscope.h>
#include <pthread.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define BILLION 1000000000

static double burst, early, late;

static double spin(void)
{
    double start = seconds_on(CLOCK_MONOTONIC), now;

    while ((now = seconds_on(CLOCK_MONOTONIC)) < start + burst / 2)
        work(100);
    return now - start;
}

static void *work_a_burst(void *unused)
{
    {
        OPSCOPE_NAMED("early");
        early += spin();
    }
    OPSCOPE_NAMED("late");
    late += spin();
    return NULL;
}

static void pause_for(const char *how, struct timespec period)
{
    static struct timespec next;
    static int timer = -1;
    uint64_t expiries;

    if (strcmp(how, "sleep") == 0) {
        nanosleep(&period, NULL);
    } else if (strcmp(how, "deadline") == 0) {
        if (!next.tv_sec)
            clock_gettime(CLOCK_MONOTONIC, &next);
        next.tv_nsec += period.tv_nsec;
        next.tv_sec += next.tv_nsec / BILLION;
        next.tv_nsec %= BILLION;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    } else {
        if (timer < 0 && (timer = timerfd_create(CLOCK_MONOTONIC, 0)) >= 0)
            timerfd_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
        if (read(timer, &expiries, sizeof expiries) < 0)
            exit(1);
    }
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    struct timespec period = {0, strtol(argv[2], NULL, 10) * 1000};
    double end = seconds_on(CLOCK_MONOTONIC) + strtod(argv[4], NULL);
    pthread_t thread;

    burst = strtod(argv[3], NULL) / 1e6;
    while (seconds_on(CLOCK_MONOTONIC) < end) {
        if (strcmp(argv[1], "threads") != 0) {
            pause_for(argv[1], period);
            work_a_burst(NULL);
        } else if (pthread_create(&thread, NULL, work_a_burst, NULL) == 0) {
            pthread_join(thread, NULL);
        }
    }
    printf("%f %f\n", early, late);
    return 0;
}
