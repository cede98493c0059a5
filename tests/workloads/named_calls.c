/* named_calls clock|stub: spends its time in the vDSO, or in the PLT stub of strlen. */
#include "work.h"

#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

/* Makes the stub jump to itself. Only without PIE is a function's address that of its stub. */
static void spin_in_stub(void)
{
    size_t (*volatile stub)(const char *) = strlen;
    char *jump = memmem((void *)stub, 16, "\xff\x25", 2);
    int32_t distance;

    memcpy(&distance, jump + 2, sizeof distance);
    *(void *volatile *)(jump + 6 + distance) = (void *)stub;
    signal(SIGPROF, _exit);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 100000}, NULL);
    stub("");
}

int main(int argc, char **argv)
{
    struct timespec now;

    if (strcmp(argv[1], "stub") == 0)
        spin_in_stub();
    for (double end = cpu_seconds() + 0.25; cpu_seconds() < end;)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    return 0;
}
