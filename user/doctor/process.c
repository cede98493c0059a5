#include "doctor/process.h"

#include "base/text.h"
#include "doctor/identity.h"
#include "doctor/ops.h"
#include "doctor/runtimes.h"
#include "process/mapper.h"
#include "symbols/file_symbols.h"
#include "unwind/function_ranges.h"
#include "unwind/go_module.h"

#include <unistd.h>

/* A program may have dozens of a distribution's libraries, so the rest share one warning. */
#define SHOWN_STRIPPED 3
/* The C runtime's start-up code has no unwind table, and is a little smaller than this. */
#define STARTUP_CODE_SIZE 256
/* Large libraries have some hand-written assembly, and tables among their code. */
#define TOLERATED_SHARE 0.1

struct exam {
    struct findings *found;
    process *target;
    struct symbol_sources sources;
    unsigned file_count;
    unsigned with_unwind_data;
    unsigned with_symbols;
    unsigned with_lines;
    unsigned stripped;
    GString *also_stripped;
};

static void examine_unwind_data(struct exam *exam, elf_file *file, const sections *parts)
{
    const Elf64_Shdr *text = sections_find(parts, ".text");
    const Elf64_Phdr *code = elf_file_code_in(file, 0, UINT64_MAX);
    uint64_t start = text ? text->sh_addr : code ? code->p_vaddr : 0;
    uint64_t size = text ? text->sh_size : code ? code->p_filesz : 0;
    g_autoptr(function_ranges) ranges = function_ranges_new(file);
    uint64_t missing = function_ranges_missing(ranges, start, size);

    /* With no sections, data in the same segment would pass for code. */
    if (!text && function_ranges_count(ranges) > 0)
        missing = 0;
    if (missing <= STARTUP_CODE_SIZE || (double)missing < TOLERATED_SHARE * (double)size)
        exam->with_unwind_data++;
    else
        findings_add(exam->found, VERDICT_WARNING, "unwind data",
                     "%s has none for %.0f%% of its code, where stacks may be incomplete; build it "
                     "with -fasynchronous-unwind-tables",
                     elf_file_path(file), 100.0 * (double)missing / (double)size);
}

static void examine_symbols(struct exam *exam, elf_file *file, const struct symbol_summary *summary)
{
    const char *build_id = elf_file_build_id(file);
    bool is_program = strcmp(elf_file_path(file), exam->target->executable) == 0;
    g_autofree char *name = g_path_get_basename(elf_file_path(file));

    exam->with_symbols += summary->level >= SYMBOLS_ALL;
    exam->with_lines += summary->level == SYMBOLS_DWARF;
    for (guint i = 0; i < summary->problems->len; i++)
        findings_add(exam->found, VERDICT_WARNING, "symbols", "%s",
                     ((const GError *)summary->problems->pdata[i])->message);
    if (summary->debug_path)
        findings_add(exam->found, VERDICT_OK, "symbols", "%s: from %s", elf_file_path(file),
                     summary->debug_path);
    else if (summary->level == SYMBOLS_EXPORTED && !is_program && ++exam->stripped > SHOWN_STRIPPED)
        g_string_append_printf(exam->also_stripped, ", %s", name);
    else if (summary->level == SYMBOLS_EXPORTED)
        findings_add(
            exam->found, VERDICT_WARNING, "symbols",
            "%s is stripped, so only exported functions have names; %s%s", elf_file_path(file),
            *build_id ? "install its debug package, or use --symbols or --debuginfod for "
                        "build id "
                      : "it has no build id, so link it with --build-id or keep its symbols",
            build_id);
}

/* Go needs none of a C compiler's flags. */
static void examine_go(struct exam *exam, elf_file *file, const struct symbol_summary *summary)
{
    const Elf64_Shdr *text = sections_find(summary->parts, ".text");
    unsigned version = go_version(summary->parts);
    g_autofree char *go = version ? g_strdup_printf("Go 1.%u", version) : g_strdup("Go");
    struct symbol_summary whole = *summary;

    if (!summary->go) {
        findings_add(exam->found, VERDICT_WARNING, "Go",
                     "%s has no function table that opscope can read, so its stacks and names "
                     "depend on DWARF; build it with Go 1.18 or later, or without -ldflags='-s -w'",
                     elf_file_path(file));
        exam->with_unwind_data += summary->level == SYMBOLS_DWARF;
        examine_symbols(exam, file, summary);
        return;
    }
    findings_add(exam->found, VERDICT_OK, "Go", "%s: stacks, names and lines from %s's own table",
                 elf_file_path(file), go);
    exam->with_unwind_data++;
    if (summary->level == SYMBOLS_EXPORTED && text &&
        text->sh_size > go_table_code_size(summary->go) + STARTUP_CODE_SIZE) {
        findings_add(
            exam->found, VERDICT_WARNING, "symbols",
            "%s is stripped, so its C functions have no names; build it without -ldflags=-s",
            elf_file_path(file));
        return;
    }
    whole.level = SYMBOLS_DWARF;
    examine_symbols(exam, file, &whole);
}

static void examine_file(struct exam *exam, elf_file *file)
{
    g_autoptr(file_symbols) known =
        file_symbols_new(file, process_get_root(exam->target), &exam->sources);
    const Elf64_Phdr *code = elf_file_code_in(file, 0, UINT64_MAX);
    const struct code_info *info;

    if (!code)
        return;
    exam->file_count++;
    /* DWARF is only read, and found to be damaged, once there is an address to look up. */
    file_symbols_find(known, process_get_root(exam->target), &code->p_vaddr, 1, &info);
    const struct symbol_summary *summary = file_symbols_summary(known);
    if (summary->is_go) {
        examine_go(exam, file, summary);
        return;
    }
    examine_unwind_data(exam, file, summary->parts);
    examine_symbols(exam, file, summary);
}

static void sum_up(const struct exam *exam)
{
    if (exam->also_stripped->len)
        findings_add(exam->found, VERDICT_WARNING, "symbols", "also stripped: %s",
                     exam->also_stripped->str + 2);
    if (exam->with_unwind_data)
        findings_add(exam->found, VERDICT_OK, "unwind data", "%u of %u files have it",
                     exam->with_unwind_data, exam->file_count);
    if (exam->with_symbols)
        findings_add(exam->found, VERDICT_OK, "symbols",
                     "%u of %u files name all their functions; %u with source lines",
                     exam->with_symbols, exam->file_count, exam->with_lines);
}

static void examine_code(struct exam *exam)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    bool has_generated_code = false;
    bool has_64_bit_code = false;

    for (guint i = 0; i < exam->target->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(exam->target->mappings, struct mapping, i);

        has_64_bit_code |= mapping->file != NULL;
        has_generated_code |= !mapping->file && !mapping->is_lost;
        if (!g_hash_table_add(seen, mapping->file ? (void *)mapping->file : mapping->path))
            continue;
        if (mapping->is_lost)
            findings_add(exam->found, geteuid() ? VERDICT_UNSEEN : VERDICT_WARNING, "symbols",
                         "%s could not be opened%s", mapping->path,
                         geteuid() ? "; " ASK_ROOT : ", so its frames will have no names");
        else if (mapping->file && strcmp(mapping->path, VDSO_PATH) != 0)
            examine_file(exam, mapping->file);
    }
    sum_up(exam);
    if (!has_64_bit_code)
        findings_add(exam->found, VERDICT_WARNING, "unwind data",
                     "it is a 32-bit program, which gets no ops, user stacks or names");
    else if (has_generated_code)
        findings_examine_jit(exam->found, exam->target);
}

void findings_examine_process(struct findings *found, uint32_t pid,
                              const struct symbolizer_options *options)
{
    g_autoptr(files) cache = files_new();
    g_autoptr(process) target = process_snapshot_of(pid, cache);
    g_autoptr(debug_finder) finder = debug_finder_new(options);
    g_autoptr(sandbox) box = sandbox_new();
    g_autoptr(GString) also_stripped = g_string_new(NULL);
    struct exam exam = {
        found, target, {finder, box, options->skip_dwarf}, .also_stripped = also_stripped};
    g_autofree char *program = text_printable(target ? target->executable : "");

    found->begin_process(pid, program);
    if (target) {
        findings_examine_ops(found, target, cache);
        findings_examine_python(found, target);
        examine_code(&exam);
        findings_examine_identity(found, pid);
    } else if (procfs_live_thread(pid, pid)) {
        findings_add(found, VERDICT_UNSEEN, "process", "its ops and files cannot be read; %s",
                     geteuid() ? ASK_ROOT : "grant CAP_SYS_PTRACE");
    } else {
        findings_add(found, VERDICT_WARNING, "process",
                     "it has no memory of its own: it is a kernel thread, or has exited");
    }
}
