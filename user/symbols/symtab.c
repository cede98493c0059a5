#include "symbols/symtab.h"

#include <string.h>

#define MAX_NAME 4096
/* How many symbols back to look for a function that has labels or other functions inside it. */
#define MAX_NESTED 16

struct symtab {
    GArray *symbols;
    GStringChunk *names;
    bool is_sorted;
};

symtab *symtab_new(void)
{
    symtab *table = g_new0(symtab, 1);

    table->symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
    table->names = g_string_chunk_new(65536);
    return table;
}

void symtab_free(symtab *table)
{
    if (!table)
        return;
    g_array_unref(table->symbols);
    g_string_chunk_free(table->names);
    g_free(table);
}

void symtab_add(symtab *table, const struct symbol *symbol)
{
    struct symbol copy = *symbol;

    copy.name = g_string_chunk_insert_len(table->names, symbol->name,
                                          (gssize)strnlen(symbol->name, MAX_NAME));
    g_array_append_val(table->symbols, copy);
    table->is_sorted = false;
}

static bool is_code(Elf *elf, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    GElf_Shdr section;

    if (symbol->st_shndx == SHN_UNDEF)
        return false;
    return type == STT_FUNC || type == STT_GNU_IFUNC ||
           (type == STT_NOTYPE && gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) &&
            (section.sh_flags & SHF_EXECINSTR));
}

/* The name that a programmer would call: malloc rather than __libc_malloc. */
static int rank(const GElf_Sym *symbol, const char *name)
{
    return (symbol->st_size == 0) << 8 | (int)MIN(strspn(name, "_"), 3) << 1 |
           (GELF_ST_BIND(symbol->st_info) == STB_LOCAL) << 4;
}

static void add_section(symtab *table, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    GElf_Shdr strings;
    GElf_Sym symbol;

    if (header->sh_size > ELF_MAX_LOAD ||
        !gelf_getshdr(elf_getscn(elf, header->sh_link), &strings) ||
        strings.sh_size > ELF_MAX_LOAD || ((strings.sh_flags | header->sh_flags) & SHF_COMPRESSED))
        return;
    Elf_Data *data = elf_getdata(section, NULL);
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        const char *name =
            is_code(elf, &symbol) ? elf_strptr(elf, header->sh_link, symbol.st_name) : NULL;
        if (name && *name)
            symtab_add(table, &(struct symbol){symbol.st_value, symbol.st_size, name,
                                               rank(&symbol, name)});
    }
}

void symtab_add_elf(symtab *table, Elf *elf)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            add_section(table, elf, section, &header);
}

size_t symtab_count(const symtab *table)
{
    return table->symbols->len;
}

/* The best name for an address comes last, since the search goes backwards. */
static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left;
    const struct symbol *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->rank != b->rank)
        return b->rank - a->rank;
    int longer = (int)strlen(b->name) - (int)strlen(a->name);
    return longer ? longer : strcmp(b->name, a->name);
}

const struct symbol *symtab_find(symtab *table, uint64_t address)
{
    guint low = 0;

    if (!table->is_sorted)
        g_array_sort(table->symbols, compare_symbols);
    table->is_sorted = true;
    const struct symbol *symbols = (const struct symbol *)table->symbols->data;
    for (guint high = table->symbols->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (symbols[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (guint i = low; i > 0 && low - i < MAX_NESTED; i--)
        if (address - symbols[i - 1].start < symbols[i - 1].size)
            return &symbols[i - 1];
    return low && symbols[low - 1].size == 0 ? &symbols[low - 1] : NULL;
}
