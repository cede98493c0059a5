/* Maps addresses to the functions that contain them. */
#pragma once

#include "elf/elf_file.h"

typedef struct symtab symtab;

struct symbol {
    uint64_t start;
    uint64_t size; /* 0 if unknown, as for most hand-written assembly */
    const char *name;
    int rank; /* among names for one address, the lowest wins */
};

symtab *symtab_new(void);
void symtab_free(symtab *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(symtab, symtab_free)

/* The name is copied. */
void symtab_add(symtab *table, const struct symbol *symbol);
/* Adds the code symbols of .symtab and .dynsym, by vaddr. */
void symtab_add_elf(symtab *table, Elf *elf);
size_t symtab_count(const symtab *table);

/*
 * The symbol that covers an address; failing that, the nearest before it if that has no size, for
 * the caller to judge. Borrowed until the next addition.
 */
const struct symbol *symtab_find(symtab *table, uint64_t address);
