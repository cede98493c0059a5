#include "symbols/symbolizer.h"

#include "base/fd.h"
#include "elf/function_ranges.h"
#include "profile/facts.h"
#include "profile/ops.h"
#include "symbols/kallsyms.h"
#include "symbols/perf_map.h"

#include <inttypes.h>
#include <string.h>

#define PAGE_MASK (~(uint64_t)4095)

struct file_symbols {
    elf_file *file;
    symtab *symbols;
    function_ranges *ranges; /* read when first needed */
    bool was_used;
};

struct symbolizer {
    GHashTable *files; /* struct file_symbols, by elf_file */
    symtab *kernel;
};

static void free_file_symbols(void *data)
{
    struct file_symbols *known = data;

    symtab_free(known->symbols);
    function_ranges_free(known->ranges);
    elf_file_unref(known->file);
    g_free(known);
}

symbolizer *symbolizer_new(const struct symbolizer_options *options)
{
    symbolizer *names = g_new0(symbolizer, 1);

    names->files = g_hash_table_new_full(NULL, NULL, NULL, free_file_symbols);
    return names;
}

void symbolizer_free(symbolizer *names)
{
    if (!names)
        return;
    g_hash_table_unref(names->files);
    symtab_free(names->kernel);
    g_free(names);
}

static struct file_symbols *symbols_of(symbolizer *names, elf_file *file)
{
    struct file_symbols *known = g_hash_table_lookup(names->files, file);

    if (!known) {
        g_autoptr(Elf) elf = elf_file_begin(file);
        known = g_new0(struct file_symbols, 1);
        known->file = elf_file_ref(file);
        known->symbols = symtab_new();
        symtab_add_elf(known->symbols, elf);
        g_hash_table_insert(names->files, file, known);
    }
    known->was_used = true;
    return known;
}

static uint32_t add_location(profile *p, uint32_t mapping, uint64_t address, const char *name)
{
    struct profile_function function = {.name = profile_add_string(p, name)};
    struct profile_line line = {.function = profile_add_function(p, &function)};
    struct profile_location head = {.address = address, .mapping = mapping, .line_count = 1};

    return profile_add_location(p, &head, &line);
}

static char *name_by_offset(const char *path, uint64_t file_offset)
{
    g_autofree char *base = g_path_get_basename(path);

    return g_strdup_printf("%s+0x%" PRIx64, base, file_offset);
}

static char *name_in_file(struct file_symbols *known, uint64_t vaddr, uint64_t file_offset)
{
    const struct symbol *symbol = symtab_find(known->symbols, vaddr);
    uint64_t start;

    if (symbol && symbol->size)
        return g_strdup(symbol->name);
    if (!known->ranges)
        known->ranges = function_ranges_new(known->file);
    function_ranges_find(known->ranges, vaddr, &start);
    if (symbol && symbol->start >= start)
        return g_strdup(symbol->name);
    return name_by_offset(elf_file_path(known->file),
                          file_offset - MIN(vaddr - start, file_offset));
}

/* Addresses are the file's own vaddrs, so that all processes that run it share their locations. */
static uint32_t add_segment(profile *p, const struct image *image, const Elf64_Phdr *segment)
{
    struct profile_mapping mapping = {
        .start = segment->p_vaddr & PAGE_MASK,
        .limit = (segment->p_vaddr + segment->p_filesz + ~PAGE_MASK) & PAGE_MASK,
        .file_offset = segment->p_offset & PAGE_MASK,
        .filename = profile_add_string(p, image->path),
        .build_id = profile_add_string(p, elf_file_build_id(image->file)),
        .flags = MAPPING_HAS_FUNCTIONS,
    };

    for (guint i = 0; i < p->mappings->len; i++)
        if (memcmp(profile_mapping(p, i), &mapping, sizeof mapping) == 0)
            return i;
    return profile_add_mapping(p, &mapping);
}

static uint32_t add_plain_mapping(profile *p, const char *name)
{
    struct profile_mapping mapping = {.filename = profile_add_string(p, name),
                                      .flags = MAPPING_HAS_FUNCTIONS};

    return profile_add_mapping(p, &mapping);
}

static void resolve_elf(symbolizer *names, profile *p, const struct image *image,
                        const uint64_t *offsets, uint32_t *locations, size_t count)
{
    bool is_intact =
        g_hash_table_contains(names->files, image->file) || !elf_file_was_rewritten(image->file);
    const Elf64_Phdr *segment = elf_file_code_in(image->file, 0, UINT64_MAX);
    uint32_t mapping = segment ? add_segment(p, image, segment) : add_plain_mapping(p, image->path);

    if (!is_intact && count)
        profile_add_comment(
            p, COMMENT_WARNING_PREFIX "%s was overwritten; its frames have no names", image->path);
    for (size_t i = 0; i < count; i++) {
        const Elf64_Phdr *holder = elf_file_segment_at(image->file, offsets[i]);
        uint64_t vaddr = holder ? offsets[i] - holder->p_offset + holder->p_vaddr : 0;
        if (holder && holder != segment)
            mapping = add_segment(p, image, segment = holder);
        g_autofree char *name =
            holder && is_intact ? name_in_file(symbols_of(names, image->file), vaddr, offsets[i])
                                : name_by_offset(image->path, offsets[i]);
        locations[i] = add_location(p, mapping, vaddr, name);
    }
}

static void resolve_kernel(symbolizer *names, profile *p, const uint64_t *addresses,
                           uint32_t *locations, size_t count)
{
    uint32_t mapping = add_plain_mapping(p, MAPPING_KERNEL_PREFIX ".kallsyms]");

    if (!names->kernel)
        names->kernel = kallsyms_read("/proc/kallsyms");
    if (symtab_count(names->kernel) == 0)
        profile_add_comment(p, COMMENT_WARNING_PREFIX
                            "kernel symbols are hidden, so kernel stacks are one [kernel] frame; "
                            "set the sysctl kernel.kptr_restrict to 1 or 0");
    for (size_t i = 0; i < count; i++) {
        const struct symbol *symbol = symtab_find(names->kernel, addresses[i]);
        locations[i] = add_location(p, mapping, 0, symbol ? symbol->name : "[kernel]");
    }
}

static void resolve_generated(profile *p, const struct image *image, const uint64_t *addresses,
                              uint32_t *locations, size_t count)
{
    g_autoptr(GError) error = NULL;
    g_auto(owned_fd) fd = image->origin ? perf_map_open(image->origin, &error) : -1;
    g_autoptr(GPtrArray) found = fd < 0 ? NULL : perf_map_find(fd, addresses, count, &error);
    uint32_t mapping = add_plain_mapping(p, "[jit]");

    if (error)
        profile_add_comment(p, COMMENT_WARNING_PREFIX "%s", error->message);
    for (size_t i = 0; i < count; i++)
        locations[i] =
            add_location(p, mapping, 0, found && found->pdata[i] ? found->pdata[i] : "[jit]");
}

void symbolizer_resolve(symbolizer *names, profile *p, const struct image *image,
                        const uint64_t *offsets, uint32_t *locations, size_t count)
{
    if (image->kind == IMAGE_ELF) {
        resolve_elf(names, p, image, offsets, locations, count);
        return;
    }
    if (image->kind == IMAGE_KERNEL) {
        resolve_kernel(names, p, offsets, locations, count);
        return;
    }
    if (image->kind == IMAGE_GENERATED) {
        resolve_generated(p, image, offsets, locations, count);
        return;
    }
    const char *label = "[unknown]";
    uint32_t mapping = add_plain_mapping(p, image->kind == IMAGE_LOST ? image->path : label);
    if (image->kind == IMAGE_LOST)
        profile_add_comment(
            p, COMMENT_WARNING_PREFIX "%s could not be opened; its frames have no names",
            image->path);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name =
            image->kind == IMAGE_LOST ? name_by_offset(image->path, offsets[i]) : g_strdup(label);
        locations[i] = add_location(p, mapping, 0, name);
    }
}

static gboolean was_not_used(void *file, void *data, void *unused)
{
    struct file_symbols *known = data;
    bool was_used = known->was_used;

    known->was_used = false;
    return !was_used;
}

void symbolizer_trim(symbolizer *names)
{
    g_hash_table_foreach_remove(names->files, was_not_used, NULL);
}
