/* Binary search in arrays that rise by an address, which must be their elements' first member. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* How many elements have an address below this one. */
static inline size_t count_below(const void *array, size_t count, size_t element_size,
                                 uint64_t address)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint64_t *)((const char *)array + middle * element_size) < address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* How many elements have this address or a lower one. */
static inline size_t count_up_to(const void *array, size_t count, size_t element_size,
                                 uint64_t address)
{
    return address == UINT64_MAX ? count : count_below(array, count, element_size, address + 1);
}

/* For qsort() of such arrays. */
static inline int compare_addresses(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}
