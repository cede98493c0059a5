/*
 * Ops of known relative work: small 1, large 7 in all (of which inner 4), and 2 outside any op.
 *
 *     known_shares STEPS_IN_A_UNIT THREADS CPU_SECONDS_EACH
 */
#include "work.h"

#include <opscope.h>
#include <pthread.h>

static long unit;
static double seconds;

/* One chain of multiplications runs through all ops, so the CPU cannot overlap two of them. */
HELPER uint64_t chain(uint64_t value, long steps)
{
    for (long i = 0; i < steps; i++)
        __asm__ __volatile__("imul %0, %0" : "+r"(value));
    return value;
}

static FRAME void *cycle(void *name)
{
    opscope_id small = opscope_register("small");
    opscope_id large = opscope_register("large");
    opscope_id inner = opscope_register("inner");
    uint64_t value = 3;
    unsigned seed = 1;

    pthread_setname_np(pthread_self(), name);
    OPSCOPE(opscope_register_label("tenant", name));
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
        /* Rounds that are all alike could fall in step with the timer. */
        long steps = unit + rand_r(&seed) % (unit / 4);
        for (long round = 0; round <= 200000 / unit; round++) {
            opscope_token token = opscope_enter(small);
            value = chain(value, steps);
            opscope_switch(large);
            value = chain(value, 3 * steps);
            opscope_enter(inner);
            value = chain(value, 4 * steps);
            opscope_leave(token);
            value = chain(value, 2 * steps);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static char names[][8] = {"one", "two", "three", "four"};
    int count = (int)number_argument(argc, argv, 2, 1);
    pthread_t threads[4];

    unit = (long)number_argument(argc, argv, 1, 1000);
    seconds = number_argument(argc, argv, 3, 1);
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, cycle, names[i]);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
