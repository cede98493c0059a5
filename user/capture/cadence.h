/*
 * The periods of a CPU's timers, which together tick at the rate that was asked for.
 *
 * The kernel lets a sleep run late, by 50 µs as a rule, and ends it at any timer interrupt in that
 * time. One timer so pulls a thread that sleeps in a loop into step with itself, and then sees its
 * work too often or too seldom. Among several slower timers, no one of them can.
 */
#pragma once

#include "records.h"

#include <stdbool.h>
#include <stdint.h>

struct cadence {
    int count;
    int64_t period[MAX_TIMERS]; /* ns, shortest first */
};

/* With `is_even`, and outside 500 to 5,000 Hz, there is one timer. */
struct cadence cadence_for(int64_t mean_period, bool is_even);
