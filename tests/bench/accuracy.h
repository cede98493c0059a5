/* What the accuracy workloads share. */
#pragma once

#include "../workloads/work.h"

/* Multiplications that each wait for the one before, the first of them for `value`. */
HELPER uint64_t chain(uint64_t value, long steps)
{
    for (long i = 0; i < steps; i++)
        __asm__ __volatile__("imul %0, %0" : "+r"(value));
    return value;
}
