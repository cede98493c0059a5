/*
 * Unwind rules from the table that Go's runtime keeps for its own tracebacks (Go 1.18 and later).
 * It survives stripping, and unlike Go's DWARF it says which functions switch or start stacks.
 */
#pragma once

#include "elf/elf_file.h"
#include "step.h"

typedef struct go_table go_table;

/* NULL if the file has none that we can read. The file is borrowed. */
go_table *go_table_new(const elf_file *file);
void go_table_free(go_table *table);

/* The rule at a vaddr and where it ends. False outside Go's code. */
bool go_table_find(go_table *table, uint64_t vaddr, struct unwind_rule *rule, uint64_t *end);
