/* Sums of numbers that come from a file or a target, and so may be anything. */
#pragma once

#include <stdint.h>

static inline void add_saturating(int64_t *sum, int64_t more)
{
    if (__builtin_add_overflow(*sum, more, sum))
        *sum = more < 0 ? INT64_MIN : INT64_MAX;
}
