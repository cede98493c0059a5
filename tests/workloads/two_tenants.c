/*
 * Spends a quarter of its CPU time in "parse" for tenant acme and the rest in "plan" for tenant
 * zeta, with short naps in "nap". It runs for argv[1] seconds of CPU time, or for ever.
 */
#include "work.h"

#include <opscope.h>
#include <unistd.h>

FRAME static void serve(const char *tenant, const char *op, double seconds)
{
    OPSCOPE(opscope_register_label("tenant", tenant));
    OPSCOPE(opscope_register(op));
    work_for(seconds);
}

int main(int argc, char **argv)
{
    double seconds = number_argument(argc, argv, 1, 1e9);

    opscope_register("nap");
    ready();
    while (cpu_seconds() < seconds) {
        serve("acme", "parse", 0.01);
        serve("zeta", "plan", 0.03);
        OPSCOPE_NAMED("nap");
        usleep(2000);
    }
    return 0;
}
