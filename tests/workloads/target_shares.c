/*
 * target_shares ROUNDS [DEPTH [wait]]: each round, of about 1 ms, spends 20% in the op "small", 30%
 * in "medium", in a signal handler, and 50% in "large", DEPTH calls deep. Prints its CPU time.
 */
#include "work.h"

#include <opscope.h>
#include <signal.h>

static long unit;

static FRAME void small(void)
{
    OPSCOPE_NAMED("small");
    work(2 * unit);
}

static FRAME void medium(int number)
{
    static opscope_id op;

    if (number == 0) {
        op = opscope_register("medium");
        return;
    }
    OPSCOPE(op);
    work(3 * unit);
}

static FRAME void large(void)
{
    OPSCOPE_NAMED("large");
    work(5 * unit);
}

static FRAME void descend(long depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        large();
}

int main(int argc, char **argv)
{
    long rounds = (long)number_argument(argc, argv, 1, 1000);
    long depth = (long)number_argument(argc, argv, 2, 1);

    medium(0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = medium}, NULL);
    if (argc > 3) {
        ready();
        getchar();
    }
    double start = cpu_seconds();
    for (long round = 0; round < rounds; round++) {
        unit = 50000 + round * 7919 % 100000; /* out of step with any timer */
        small();
        raise(SIGUSR1);
        descend(depth);
    }
    printf("%f\n", cpu_seconds() - start);
    return 0;
}
