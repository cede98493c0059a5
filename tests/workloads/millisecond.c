/* Cycles at exactly 1 ms by the clock: 30% in "early", 70% in "late". */
#include "work.h"

#include <opscope.h>

int main(void)
{
    opscope_id early = opscope_register("early");
    opscope_id late = opscope_register("late");
    struct timespec now;

    while (cpu_seconds() < 1.5) {
        for (int i = 0; i < 10000; i++) {
            clock_gettime(CLOCK_MONOTONIC, &now);
            opscope_switch(now.tv_nsec % 1000000 < 300000 ? early : late);
        }
    }
    return 0;
}
