#include "capture/cadence.h"

#include "base/clock.h"

/* Slower ticks meet few sleeps, and five timers would leave long gaps. */
#define LONGEST_SPLIT (2 * MILLISECOND)
/* Faster ones would often fall into one interrupt, and sample one moment twice. */
#define SHORTEST_SPLIT (MILLISECOND / 5)
#define ALL_PARTS 997000

struct cadence cadence_for(int64_t mean_period, bool is_even)
{
    /* No whole numbers of Hz, or all five would repeat their pattern every second. */
    static const int parts[MAX_TIMERS] = {241317, 228743, 199561, 178853, 148526};
    struct cadence timers = {MAX_TIMERS};

    if (is_even || mean_period > LONGEST_SPLIT || mean_period < SHORTEST_SPLIT)
        return (struct cadence){1, {mean_period}};
    for (int i = 0; i < MAX_TIMERS; i++)
        timers.period[i] = mean_period * ALL_PARTS / parts[i] / MAX_TIMERS * MAX_TIMERS + i;
    return timers;
}
