/* Opens what processes have mapped, each file once however many map it. */
#pragma once

#include "elf/elf_file.h"
#include "process/procfs.h"
#include "process/registry.h"

#define VDSO_PATH "[vdso]"

typedef struct files files;

files *files_new(void);
void files_free(files *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(files, files_free)

/*
 * A new reference to the very file that a mapping was made from, at `mapped_at` (CLOCK_REALTIME).
 * NULL if it is no ELF file, or cannot be had any more; `opened` tells which. `tid` may be 0.
 */
elf_file *files_open_code(files *cache, uint32_t tid, const struct map_entry *entry,
                          int64_t mapped_at, bool *opened);

/* A new reference to the registry that is mapped at that range, or NULL. */
registry *files_open_registry(files *cache, uint32_t tid, uint64_t start, uint64_t size);

/* Closes files that no one else refers to. */
void files_prune(files *cache);
