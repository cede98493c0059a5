/* The kernel's function names. Its list has no sizes, so the extents of its code bound them. */
#pragma once

#include "symbols/kernel_code.h"

#include <stdbool.h>

#define KALLSYMS_PATH "/proc/kallsyms"

typedef struct kallsyms kallsyms;

/* Reads a file in the form of /proc/kallsyms. Takes a reference to `extents`. */
kallsyms *kallsyms_read(const char *path, GArray *extents);
void kallsyms_free(kallsyms *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kallsyms, kallsyms_free)

/* Whether the addresses were hidden from us. */
bool kallsyms_are_hidden(const kallsyms *names);
/* Whether the code at an address is what it was when the list was read, given today's extents. */
bool kallsyms_hold_at(const kallsyms *names, const GArray *extents, uint64_t address);

/*
 * The function at an address, or NULL if no code is known to be there. `owner` gets its module's
 * name, "bpf", or "" for the kernel itself. Both are borrowed until the next call.
 */
const char *kallsyms_find(kallsyms *names, uint64_t address, const char **owner);
