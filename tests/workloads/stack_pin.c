/*
 * Preloaded into a real program. After PIN_AFTER microseconds of CPU time it prints "ready" on
 * stderr, and spins for good in a signal handler, on top of whatever the program was doing.
 */
#include "work.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static void pinned(int number)
{
    if (write(STDERR_FILENO, "ready\n", 6) == 6)
        for (;;)
            continue;
}

__attribute__((constructor)) static void set_timer(void)
{
    const char *after = getenv("PIN_AFTER");
    long time = after ? strtol(after, NULL, 10) : 0;

    signal(SIGVTALRM, pinned);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {time / 1000000, time % 1000000}},
              NULL);
}
