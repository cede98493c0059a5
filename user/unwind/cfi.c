#include "unwind/cfi.h"

#include "unwind/machine.h"

#include <dwarf.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAX_CACHED_ROWS 8192
#define MAX_ENTRY_STUB 128 /* bytes */

struct row {
    uint64_t file_offset; /* the key */
    Dwarf_Frame *frame;   /* NULL where the file has no unwind data */
    struct unwind_rule rule;
    bool after_clone; /* the frame is borrowed from the instruction before a clone system call */
    int8_t keeps_frames, calls_uncharted; /* -1 until asked */
};

struct cfi {
    elf_file *file;
    bool opened;
    Elf *elf;
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* for .debug_frame */
    GHashTable *rows;
};

static void free_row(void *row)
{
    free(((struct row *)row)->frame);
    g_free(row);
}

cfi *cfi_new(elf_file *file)
{
    cfi *info = g_new0(cfi, 1);

    info->file = elf_file_ref(file);
    info->rows = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_row, NULL);
    return info;
}

void cfi_free(cfi *info)
{
    if (!info)
        return;
    g_hash_table_unref(info->rows);
    dwarf_cfi_end(info->eh_frame);
    dwarf_end(info->dwarf);
    elf_end(info->elf);
    elf_file_unref(info->file);
    g_free(info);
}

static void open_tables(cfi *info)
{
    struct stat status;

    info->opened = true;
    info->elf = elf_file_begin(info->file);
    if (!info->elf || fstat(elf_file_fd(info->file), &status) != 0)
        return;
    /* libdw reads all of a file whose .eh_frame has no section header. */
    bool is_small = (uint64_t)status.st_size <= ELF_MAX_LOAD;
    if (is_small || elf_find_section(info->elf, ".eh_frame", NULL))
        info->eh_frame = dwarf_getcfi_elf(info->elf);
    if (is_small && (elf_find_section(info->elf, ".debug_frame", NULL) ||
                     elf_find_section(info->elf, ".zdebug_frame", NULL)))
        info->dwarf = dwarf_begin_elf(info->elf, DWARF_C_READ, NULL);
}

/* The caller frees it. */
static Dwarf_Frame *frame_at(cfi *info, uint64_t vaddr)
{
    Dwarf_Frame *frame;

    if (!info->opened)
        open_tables(info);
    if (dwarf_cfi_addrframe(info->eh_frame, vaddr, &frame) == 0 ||
        dwarf_cfi_addrframe(dwarf_getcfi(info->dwarf), vaddr, &frame) == 0)
        return frame;
    return NULL;
}

static bool is_charted(cfi *info, uint64_t vaddr)
{
    Dwarf_Frame *frame = frame_at(info, vaddr);

    free(frame);
    return frame != NULL;
}

/* How a frame has kept one of its caller's registers. */
struct location {
    Dwarf_Op own[3];
    Dwarf_Op *ops;
    size_t count; /* 0: unchanged if ops is NULL, else undefined */
};

static bool locate(Dwarf_Frame *frame, int number, struct location *location)
{
    return dwarf_frame_register(frame, number, location->own, &location->ops, &location->count) ==
           0;
}

static bool is_at_cfa(const struct location *location, int64_t *offset)
{
    if (location->count != 2 || location->ops[0].atom != DW_OP_call_frame_cfa ||
        location->ops[1].atom != DW_OP_plus_uconst)
        return false;
    *offset = (int64_t)location->ops[1].number;
    return true;
}

static bool is_the_cfa(const struct location *location)
{
    return location->count == 0 ||
           (location->count == 2 && location->ops[0].atom == DW_OP_call_frame_cfa &&
            location->ops[1].atom == DW_OP_stack_value);
}

static struct unwind_rule compact(Dwarf_Frame *frame)
{
    const struct unwind_rule ask = {.kind = RULE_ASK};
    struct location pc, sp, fp;
    int64_t pc_offset, fp_offset = 0;
    Dwarf_Op *cfa;
    size_t count;
    bool is_signal;

    if (!locate(frame, dwarf_frame_info(frame, NULL, NULL, &is_signal), &pc) ||
        !locate(frame, REG_SP, &sp) || !locate(frame, REG_FP, &fp))
        return ask;
    if (is_signal)
        return (struct unwind_rule){.kind = RULE_SIGNAL};
    if (pc.count == 0 && pc.ops)
        return (struct unwind_rule){.kind = RULE_ENTRY};
    if (!is_at_cfa(&pc, &pc_offset) || pc_offset != -8 || !is_the_cfa(&sp) ||
        (fp.count && (!is_at_cfa(&fp, &fp_offset) || fp_offset != (int16_t)fp_offset)))
        return ask;
    if (dwarf_frame_cfa(frame, &cfa, &count) != 0 || count != 1 || cfa->atom != DW_OP_bregx ||
        (cfa->number != REG_SP && cfa->number != REG_FP) ||
        (int64_t)cfa->number2 != (int32_t)cfa->number2)
        return ask;
    return (struct unwind_rule){(int32_t)cfa->number2, (int16_t)fp_offset,
                                cfa->number == REG_SP ? RULE_SP : RULE_FP};
}

/* The code that a program starts in often has no unwind data, and never a caller. */
static bool is_in_entry_stub(cfi *info, uint64_t vaddr)
{
    uint64_t entry = elf_file_header(info->file)->e_entry;

    if (!entry || vaddr - entry >= MAX_ENTRY_STUB ||
        !machine_is_entry_call(info->file, entry, vaddr))
        return false;
    for (uint64_t at = entry; at < vaddr; at++)
        if (is_charted(info, at))
            return false;
    return true;
}

/* Fills in the row at a file offset, and returns how many bytes it is known to hold for. */
static uint64_t read_row(cfi *info, struct row *row)
{
    uint64_t vaddr, end, syscall;

    row->rule = (struct unwind_rule){.kind = RULE_CHAIN};
    if (!elf_file_to_vaddr(info->file, row->file_offset, &vaddr))
        return 1;
    row->frame = frame_at(info, vaddr);
    if (row->frame) {
        row->rule = compact(row->frame);
        dwarf_frame_info(row->frame, NULL, &end, NULL);
        return end > vaddr ? end - vaddr : 1;
    }
    switch (machine_recognize(info->file, vaddr, &syscall)) {
    case CODE_SIGNAL_RETURN:
        row->rule.kind = RULE_SIGNAL;
        break;
    case CODE_CLONE:
        /* glibc ends the unwind data just before the call, since it cannot hold for the child. */
        row->frame = frame_at(info, syscall - 1);
        row->after_clone = row->frame != NULL;
        row->rule.kind = row->frame ? RULE_ASK : RULE_CHAIN;
        break;
    case CODE_OTHER:
        if (is_in_entry_stub(info, vaddr))
            row->rule.kind = RULE_ENTRY;
    }
    return 1;
}

static struct row *cached_row(cfi *info, uint64_t file_offset)
{
    struct row *row = g_hash_table_lookup(info->rows, &file_offset);

    if (!row) {
        if (g_hash_table_size(info->rows) == MAX_CACHED_ROWS)
            g_hash_table_remove_all(info->rows);
        row = g_new(struct row, 1);
        *row = (struct row){.file_offset = file_offset, .keeps_frames = -1, .calls_uncharted = -1};
        read_row(info, row);
        g_hash_table_add(info->rows, row);
    }
    return row;
}

struct unwind_rule cfi_rule(cfi *info, uint64_t file_offset)
{
    return cached_row(info, file_offset)->rule;
}

void cfi_build_page(cfi *info, uint32_t page_number, struct unwind_page *page)
{
    size_t count = 0;

    memset(page->start, 0xff, sizeof page->start);
    memset(page->rule, 0, sizeof page->rule);
    for (uint64_t at = 0; at < CODE_PAGE;) {
        struct row row = {.file_offset = (uint64_t)page_number * CODE_PAGE + at};
        uint64_t size = read_row(info, &row);

        free(row.frame);
        if (count == 0 || memcmp(&row.rule, &page->rule[count - 1], sizeof row.rule) != 0) {
            page->start[count] = (uint16_t)at;
            if (count == PAGE_ROWS - 1)
                return; /* the last row leaves all the rest to the loader */
            page->rule[count++] = row.rule;
        }
        at += MIN(size, CODE_PAGE);
    }
}

static enum expression_result recover(const struct location *location,
                                      const struct expression_context *context, uint64_t *value)
{
    enum expression_result result =
        expression_evaluate(location->ops, location->count, context, value);

    if (result != EXPRESSION_ADDRESS)
        return result;
    return memory_read(context->pages, *value, value, sizeof *value) ? EXPRESSION_VALUE
                                                                     : EXPRESSION_UNREADABLE;
}

static int end_for(enum expression_result result)
{
    return result == EXPRESSION_UNREADABLE ? END_UNREADABLE : END_BAD_UNWIND_DATA;
}

int cfi_step(cfi *info, uint64_t file_offset, struct registers *registers, const memory *pages)
{
    const struct row *row = cached_row(info, file_offset);
    struct expression_context context = {registers, pages, 0};
    struct registers caller = *registers;
    struct location location;
    enum expression_result result;

    if (row->after_clone && machine_is_clone_child(registers))
        return END_WHOLE;
    if (dwarf_frame_cfa(row->frame, &location.ops, &location.count) != 0)
        return END_BAD_UNWIND_DATA;
    result = expression_evaluate(location.ops, location.count, &context, &context.cfa);
    if (result != EXPRESSION_ADDRESS && result != EXPRESSION_VALUE)
        return end_for(result);

    caller.known = (registers->known & MACHINE_CALLEE_SAVED) | 1U << REG_SP;
    caller.value[REG_SP] = context.cfa;
    int return_column = dwarf_frame_info(row->frame, NULL, NULL, NULL);
    for (int number = 0; number < MACHINE_REGISTERS; number++) {
        if (!locate(row->frame, number == REG_PC ? return_column : number, &location))
            return END_BAD_UNWIND_DATA;
        if (location.count == 0 && number != REG_PC)
            continue;
        result = recover(&location, &context, &caller.value[number]);
        if (result == EXPRESSION_VALUE)
            caller.known |= 1U << number;
        else if (number == REG_PC || number == REG_SP)
            return end_for(result);
        else
            caller.known &= ~(1U << number);
    }
    if (caller.value[REG_PC] == 0)
        return END_WHOLE;
    if (caller.value[REG_PC] == registers->value[REG_PC] &&
        caller.value[REG_SP] == registers->value[REG_SP])
        return END_BAD_UNWIND_DATA;
    *registers = caller;
    return STEP_TAKEN;
}

/* Looks back through the stretch without unwind data for a prologue that sets up a frame. */
static bool follows_prologue(cfi *info, uint64_t vaddr)
{
    uint64_t prologue;

    if (!machine_find_prologue(info->file, vaddr, &prologue))
        return false;
    for (uint64_t at = prologue; at < vaddr; at += 16 + (vaddr - at) / 8)
        if (is_charted(info, at))
            return false;
    return true;
}

bool cfi_keeps_frames(cfi *info, uint64_t file_offset)
{
    struct row *row = cached_row(info, file_offset);
    uint64_t vaddr;

    if (row->keeps_frames < 0)
        row->keeps_frames = (int8_t)(elf_file_to_vaddr(info->file, file_offset, &vaddr) &&
                                     follows_prologue(info, vaddr));
    return row->keeps_frames;
}

bool cfi_calls_uncharted_code(cfi *info, uint64_t file_offset)
{
    struct row *row = cached_row(info, file_offset);
    uint64_t vaddr, target;

    if (row->calls_uncharted < 0) {
        enum call_kind call = elf_file_to_vaddr(info->file, file_offset, &vaddr)
                                  ? machine_call_before(info->file, vaddr + 1, &target)
                                  : CALL_NONE;
        row->calls_uncharted =
            (int8_t)(row->rule.kind == RULE_SIGNAL || row->rule.kind == RULE_ENTRY ||
                     call == CALL_INDIRECT || (call == CALL_DIRECT && !is_charted(info, target)) ||
                     (call == CALL_NONE && !row->frame));
    }
    return row->calls_uncharted;
}
