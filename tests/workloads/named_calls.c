/* named_calls clock|stubs: spends its time in the vDSO, or calling the cheapest of libc's
 * functions. */
#include "work.h"

#include <string.h>

int main(int argc, char **argv)
{
    int wants_clock = strcmp(argv[1], "clock") == 0;
    struct timespec now;

    for (double end = cpu_seconds() + 0.25; cpu_seconds() < end;) {
        for (int i = 0; i < 10000; i++) {
            if (wants_clock)
                clock_gettime(CLOCK_MONOTONIC, &now);
            else
                __asm__ __volatile__("" : : "r"(labs(abs(i))), "r"(strlen(argv[1])) : "memory");
        }
    }
    return 0;
}
