/*
 * Finds the rows of an unwind table that a compiler or a C library is known to get wrong. For
 * those, the unwinder analyses the instructions instead.
 */
#pragma once

#include "elf/code_window.h"
#include "unwind/fde.h"

/* `end` is where the row at `vaddr` ends. It is lowered to where the answer changes. */
bool row_is_false(struct code_window *window, fde *entry, const struct fde_row *row, uint64_t vaddr,
                  uint64_t *end);
