/* Prints the ns that one pass of each loop takes: the median of rounds that take turns. */
#include "../workloads/work.h"

#include <opscope.h>

#define ROUNDS 41

#define LOOP(name, passes, body)                                                                   \
    static FRAME double name(opscope_id op)                                                        \
    {                                                                                              \
        double start = cpu_seconds();                                                              \
        for (long i = 0; i < (passes); i++) {                                                      \
            body;                                                                                  \
        }                                                                                          \
        return (cpu_seconds() - start) * 1e9 / (passes);                                           \
    }

static struct timespec now;

LOOP(plain, 10000000, OPSCOPE(op))
LOOP(counted, 10000000, OPSCOPE_COUNTED(op))
LOOP(clocks, 200000, clock_gettime(CLOCK_MONOTONIC, &now); clock_gettime(CLOCK_MONOTONIC, &now))

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void)
{
    double (*loops[])(opscope_id) = {plain, counted, clocks};
    double times[3][ROUNDS];

    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < 3; i++)
            times[i][round] = loops[i](opscope_register("op"));
    for (int i = 0; i < 3; i++) {
        qsort(times[i], ROUNDS, sizeof(double), compare);
        printf("%f\n", times[i][ROUNDS / 2]);
    }
    return 0;
}
