/* What the files of libopscope share. */
#pragma once

#define OPSCOPE_NO_INLINE
#include "abi.h"
#include "opscope.h"

#define HIDDEN __attribute__((visibility("hidden")))

/* The registry, with its bounds kept outside it: other processes can scribble on it. */
struct registry {
    struct abi_registry *shared; /* NULL if the memory was refused */
    uint64_t names_end;          /* names lie below this offset, counters from it on */
    uint64_t size;
};

/* Sets the library up on first use. */
HIDDEN const struct registry *opscope_registry_(void);
