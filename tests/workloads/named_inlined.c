/*
 * named_inlined [SECONDS [wait]]: works in an op, two inlined functions deep. Tests look for the
 * lines that are marked. With "wait" it is ready first, and waits for a line before and after.
 */
#include "work.h"

#include <opscope.h>

HELPER void inner_inlined(void)
{
    work(200000); /* line of inner_inlined */
}

HELPER void outer_inlined(void)
{
    inner_inlined(); /* line of outer_inlined */
}

static FRAME void holder(void)
{
    outer_inlined(); /* line of holder */
}

static FRAME __attribute__((noreturn)) void last_call(double seconds, int waits)
{
    /* The op is closed before the exit, which can spin for long while another CPU is stalled. */
    {
        OPSCOPE_NAMED("job");
        FOR_CPU_TIME (seconds)
            holder(); /* line of last_call */
    }
    if (waits) {
        ready();
        getchar();
    }
    exit(0);
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        ready();
        getchar();
    }
    last_call(number_argument(argc, argv, 1, 0.08), argc > 2); /* line of main */
}
