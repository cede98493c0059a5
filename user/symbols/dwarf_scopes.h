/* Finds the functions, inlined ones too, and the lines at addresses. Only for the sandbox. */
#pragma once

#include "symbols/dwarf_file.h"

#include <stdio.h>

/*
 * Adds to a sandbox's reply, for each of `count` rising vaddrs, a number of frames, and for each of
 * those, the innermost first: its name, file, line and first line. What is unknown is "" or 0.
 */
void dwarf_scopes_describe(const struct dwarf_file *file, const uint64_t *vaddrs, size_t count,
                           FILE *reply);
