#include "process/tls.h"

#include "symbols/dynamic.h"

#include <string.h>

#define MAX_MODULES 65536
#define MAX_STATIC_TLS (1 << 30)
#define MAX_SLOT_LISTS 1024

static bool is_program(const elf_file *file)
{
    uint64_t value;

    return elf_file_header(file)->e_type == ET_EXEC || dynamic_tag(file, DT_DEBUG, &value) ||
           (dynamic_tag(file, DT_FLAGS_1, &value) && (value & DF_1_PIE));
}

/*
 * Ranks how reliably a relocation leads to the variable; 0 if not at all. Another file may define
 * the same symbol first, so the variable's own relocation is best, and another symbol's is worst. A
 * library with static TLS may have no entry in a thread's DTV, so the models that give an offset
 * rank above the one that gives a module id.
 */
static unsigned judge(const elf_file *file, const Elf64_Rela *relocation, uint64_t value,
                      struct tls_anchor *anchor)
{
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
    uint64_t index = ELF64_R_SYM(relocation->r_info);
    Elf64_Sym symbol = {0};

    if ((type != RELOCATION_TLS_MODULE && type != RELOCATION_TLS_OFFSET &&
         type != RELOCATION_TLS_DESCRIPTOR) ||
        (index && (!dynamic_symbol(file, index, &symbol) || symbol.st_shndx == SHN_UNDEF)))
        return 0;
    uint64_t leads_to = symbol.st_value + (uint64_t)relocation->r_addend;
    unsigned rank = !index ? 3 : symbol.st_value == value ? 5 : 1;

    if (type == RELOCATION_TLS_MODULE) {
        *anchor = (struct tls_anchor){TLS_MODULE, relocation->r_offset, (int64_t)value, value};
        return rank;
    }
    *anchor = (struct tls_anchor){type == RELOCATION_TLS_OFFSET ? TLS_OFFSET : TLS_DESCRIPTOR,
                                  relocation->r_offset, (int64_t)(value - leads_to), value};
    return rank + 1;
}

bool tls_find_anchor(const elf_file *file, uint64_t value, struct tls_anchor *anchor)
{
    const Elf64_Phdr *segment = elf_file_segment(file, PT_TLS);
    unsigned best = 0;

    if (!segment || value >= segment->p_memsz)
        return false;
    if (is_program(file)) {
        uint64_t start =
            program_tls_start(segment->p_vaddr, segment->p_memsz, MAX(segment->p_align, 1));
        *anchor = (struct tls_anchor){TLS_FIXED, 0, (int64_t)(start + value), value};
        return true;
    }
    g_autoptr(sections) parts = elf_file_sections(file);
    struct dynamic_tables tables = dynamic_tables_find(file, parts);

    for (size_t i = 0; i < G_N_ELEMENTS(tables.relocations); i++) {
        struct table_reader reader = {tables.relocations[i], sizeof(Elf64_Rela)};
        struct tls_anchor candidate;

        for (const Elf64_Rela *each; (each = table_reader_next(&reader));) {
            unsigned rank = judge(file, each, value, &candidate);
            if (rank > best)
                *anchor = candidate;
            best = MAX(best, rank);
        }
    }
    return best > 0;
}

static bool read_word(uint32_t tid, uint64_t address, uint64_t *word)
{
    return procfs_read_memory(tid, address, word, sizeof *word);
}

/* This works from glibc 2.34, which tells debuggers where each module's {generation, map} is. */
static bool read_generation(const process *target, uint64_t module, uint64_t *generation)
{
    const struct mapping *libc = process_find_library(target, "/libc.so");
    const struct mapping *linker = process_find_library(target, "/ld-linux");
    uint32_t tid = procfs_live_thread(target->pid, target->tid);
    uint32_t field[3];            /* bits, elements, offset */
    uint64_t bias, list, head[2]; /* its length, and the next list */
    Elf64_Sym described, global;

    if (!libc || !linker || !mapping_bias(linker, &bias) ||
        !dynamic_find_export(libc->file, "_thread_db_rtld_global__dl_tls_dtv_slotinfo_list",
                             &described) ||
        !elf_file_read(libc->file, described.st_value, field, sizeof field) ||
        !dynamic_find_export(linker->file, "_rtld_global", &global) ||
        !read_word(tid, bias + global.st_value + field[2], &list))
        return false;
    for (int i = 0; i < MAX_SLOT_LISTS && procfs_read_memory(tid, list, head, sizeof head); i++) {
        if (module < head[0])
            return read_word(tid, list + sizeof head + 16 * module, generation);
        module -= head[0];
        list = head[1];
    }
    return false;
}

/*
 * glibc updates a thread's DTV (its vector of TLS blocks) only when that thread needs it. Until
 * then the vector may be too short, or hold the block of an unloaded library that had the same id.
 * Its first entry is its generation, and the one before that is its length. musl's starts with its
 * length.
 */
struct tls_place tls_place_in_module(const process *target, uint64_t module, uint64_t value)
{
    uint64_t generation;

    if (process_find_library(target, "/ld-musl-") || process_find_library(target, "musl/libc.so"))
        return (struct tls_place){(int64_t)value, (uint32_t)module * 8, MUSL_DTV_POINTER, 0,
                                  module};
    if (read_generation(target, module, &generation))
        return (struct tls_place){(int64_t)value, (uint32_t)module * 16, DTV_POINTER, 0,
                                  generation};
    return (struct tls_place){(int64_t)value, (uint32_t)module * 16, DTV_POINTER, -16, module};
}

/* Before it is relocated, a word is 0 or an offset in the segment, and fails the checks below. */
bool tls_locate(const process *target, uint64_t bias, const struct tls_anchor *anchor,
                struct tls_place *place)
{
    uint64_t word, dynamic[2]; /* a module, and an offset in it */

    *place = (struct tls_place){anchor->addend};
    if (anchor->model == TLS_FIXED)
        return true;
    uint32_t tid = procfs_live_thread(target->pid, target->tid);
    if (!read_word(tid, bias + anchor->vaddr + (anchor->model == TLS_DESCRIPTOR ? 8 : 0), &word))
        return false;
    if (anchor->model != TLS_MODULE && is_static_tls_offset(word, MAX_STATIC_TLS)) {
        place->offset = (int64_t)(word + (uint64_t)anchor->addend);
        return true;
    }
    if (anchor->model == TLS_DESCRIPTOR) {
        if (!procfs_read_memory(tid, word, dynamic, sizeof dynamic) ||
            dynamic[1] + (uint64_t)anchor->addend != anchor->value)
            return false;
        word = dynamic[0];
    }
    if (anchor->model == TLS_OFFSET || word == 0 || word > MAX_MODULES)
        return false;
    *place = tls_place_in_module(target, word, anchor->value);
    return true;
}
