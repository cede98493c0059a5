/* Finds a function's entry in a file's .eh_frame or .debug_frame. */
#pragma once

#include "elf/elf_file.h"
#include "unwind/fde.h"

/* Of a table that has no index and so must be read whole, and of an index. */
#define FDE_TABLE_MAX_LOAD (64 << 20)
#define FDE_MAX_SIZE (32 << 20)

enum fde_section {
    FDE_EH_FRAME,
    FDE_DEBUG_FRAME,
};

typedef struct fde_table fde_table;

/* Empty if the file has no such table within the limits. The file is borrowed. */
fde_table *fde_table_new(const elf_file *file, enum fde_section section);
void fde_table_free(fde_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fde_table, fde_table_free)

/* The entry that covers a vaddr, borrowed until the next call; or NULL. */
fde *fde_table_find(fde_table *table, uint64_t vaddr);

/* Where the first function after a vaddr starts; UINT64_MAX if none does. */
uint64_t fde_table_next(fde_table *table, uint64_t vaddr);
