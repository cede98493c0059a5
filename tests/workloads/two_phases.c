/*
 * Two counted ops, one after the other. "steady" is 50 calls of 2 ms of CPU time. So is "varied",
 * unless the arguments say otherwise.
 *
 *     two_phases CALLS MILLISECONDS_A_CALL
 */
#include "work.h"

#include <opscope.h>

/* Each call runs to its own deadline, so that overshoots do not add up. */
HELPER void phase(const char *name, int calls, double seconds)
{
    opscope_id op = opscope_register(name);
    double deadline = cpu_seconds();

    for (int call = 0; call < calls; call++) {
        OPSCOPE_COUNTED(op);
        for (deadline += seconds; cpu_seconds() < deadline;)
            work(50000);
    }
}

static FRAME void run_steady(void)
{
    phase("steady", 50, 0.002);
}

static FRAME void run_varied(int calls, double seconds)
{
    phase("varied", calls, seconds);
}

int main(int argc, char **argv)
{
    run_steady();
    run_varied((int)number_argument(argc, argv, 1, 50), number_argument(argc, argv, 2, 2) / 1000);
    return 0;
}
