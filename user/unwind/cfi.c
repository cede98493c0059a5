#include "unwind/cfi.h"

#include "arch/eh_return.h"
#include "arch/false_rows.h"
#include "arch/machine.h"
#include "unwind/cursors.h"
#include "unwind/fde_table.h"
#include "unwind/go_rules.h"
#include "unwind/return_search.h"
#include "unwind/row.h"

#define MAX_POINTS 16384
#define MAX_ENTRY_STUB 128 /* bytes */

/* How to leave the code at one place. */
struct way {
    struct unwind_rule rule;
    uint64_t extent; /* bytes for which the rule holds */
    fde *entry;      /* NULL unless `row` is valid */
    struct fde_row row;
    enum eh_return_stage eh_return; /* valid with `entry` */
};

struct point {
    uint64_t key;
    struct way way; /* with a reference to its entry */
    bool is_charted;
    enum known_code code;
    uint32_t checked, accepted; /* FRAME_* flags */
};

struct cfi {
    elf_file *file;
    struct code_window window;
    fde_table *tables[2]; /* by enum fde_section; NULL until needed */
    go_table *go;
    bool looked_for_go;
    GHashTable *points;
    GHashTable *learned_pages; /* struct learned_page, by number */
};

/* A page with uncharted points. */
struct learned_page {
    bool is_outdated;
    uint8_t has_point[CODE_PAGE / 8];
};

static void free_point(void *point)
{
    fde_unref(((struct point *)point)->way.entry);
    g_free(point);
}

cfi *cfi_new(elf_file *file)
{
    cfi *info = g_new0(cfi, 1);

    info->file = elf_file_ref(file);
    info->window.file = file;
    info->points = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_point, NULL);
    info->learned_pages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return info;
}

void cfi_free(cfi *info)
{
    if (!info)
        return;
    g_hash_table_unref(info->points);
    g_hash_table_unref(info->learned_pages);
    go_table_free(info->go);
    fde_table_free(info->tables[FDE_EH_FRAME]);
    fde_table_free(info->tables[FDE_DEBUG_FRAME]);
    g_free(info->window.bytes);
    elf_file_unref(info->file);
    g_free(info);
}

/* Brings `end` closer, to where the row ends or the next function starts. */
static bool find_in_table(cfi *info, enum fde_section section, uint64_t vaddr, struct way *way,
                          uint64_t *end)
{
    if (!info->tables[section])
        info->tables[section] = fde_table_new(info->file, section);
    fde *entry = fde_table_find(info->tables[section], vaddr);
    uint64_t limit = fde_table_next(info->tables[section], vaddr);

    *end = MIN(*end, limit);
    if (!entry)
        return false;
    if (!fde_find_row(entry, vaddr, &way->row, &limit)) {
        way->row = (struct fde_row){.cfa.kind = LOCATION_UNDEFINED};
    } else if (row_is_false(&info->window, entry, &way->row, vaddr, &limit)) {
        *end = MIN(*end, limit);
        return false;
    } else {
        way->rule = row_compact(entry, &way->row, vaddr, &limit);
    }
    if (fde_header(entry)->is_signal_frame && machine_is_signal_return(info->file, vaddr))
        way->rule = (struct unwind_rule){.kind = RULE_SIGNAL};
    way->eh_return = eh_return_stage_at(info->file, entry, &way->row, vaddr, &limit);
    if (way->eh_return != EH_RETURN_NONE)
        way->rule = (struct unwind_rule){.kind = RULE_ASK};
    way->entry = entry;
    *end = MIN(*end, limit);
    return true;
}

static bool find_in_go(cfi *info, uint64_t vaddr, struct way *way, uint64_t *end)
{
    if (!info->looked_for_go)
        info->go = go_table_new(info->file);
    info->looked_for_go = true;
    if (!info->go || !go_rules_find(info->go, info->file, vaddr, &way->rule, end))
        return false;
    /* Go's table does not know its signal trampoline for what it is. */
    if (way->rule.kind == RULE_NONE || way->rule.cfa_offset == RETURN_POPS)
        *end = machine_skip_to_signal_return(info->file, vaddr, *end);
    if (*end == vaddr)
        way->rule = (struct unwind_rule){.kind = RULE_SIGNAL};
    return true;
}

/* What the file's tables say. The way's entry is borrowed until the next call. */
static bool find_charted(cfi *info, uint64_t vaddr, struct way *way)
{
    uint64_t end = UINT64_MAX;

    way->rule = (struct unwind_rule){.kind = RULE_ASK};
    way->entry = NULL;
    bool is_found = find_in_table(info, FDE_EH_FRAME, vaddr, way, &end) ||
                    find_in_go(info, vaddr, way, &end) ||
                    find_in_table(info, FDE_DEBUG_FRAME, vaddr, way, &end);
    way->extent = end > vaddr ? end - vaddr : 1;
    return is_found;
}

static bool is_charted(cfi *info, uint64_t vaddr)
{
    struct way way;

    return find_charted(info, vaddr, &way);
}

static bool is_uncharted_between(cfi *info, uint64_t start, uint64_t end)
{
    struct way way;

    return !find_charted(info, start, &way) && way.extent >= end - start;
}

/* The code that a program starts in often has no unwind data, and never a caller. */
static bool is_in_entry_stub(cfi *info, uint64_t vaddr)
{
    uint64_t entry = elf_file_header(info->file)->e_entry;

    return entry && vaddr - entry < MAX_ENTRY_STUB &&
           machine_is_entry_call(info->file, entry, vaddr) &&
           is_uncharted_between(info, entry, vaddr);
}

static bool follows_prologue(cfi *info, uint64_t vaddr)
{
    uint64_t prologue;

    return machine_find_prologue(info->file, vaddr, &prologue) &&
           is_uncharted_between(info, prologue, vaddr);
}

static struct unwind_rule read_instructions(cfi *info, uint64_t vaddr, bool is_past,
                                            uint64_t *extent)
{
    uint64_t target;
    enum call_kind call = is_past ? machine_call_before(info->file, vaddr + 1, &target) : CALL_NONE;
    struct return_search search = search_for_return(info->file, vaddr + is_past, call != CALL_NONE);

    if (search.result == SEARCH_FOUND) {
        *extent = is_past ? 1 : search.extent;
        return search.rule;
    }
    if (search.result == SEARCH_NEVER_RETURNS && call == CALL_INDIRECT &&
        machine_exits_with_result(info->file, vaddr + 1))
        return (struct unwind_rule){.kind = RULE_ENTRY};
    if (search.result == SEARCH_UNTRUSTED || !follows_prologue(info, vaddr))
        return (struct unwind_rule){.kind = RULE_NONE};
    *extent = is_past ? 1 : search.extent;
    return (struct unwind_rule){.kind = RULE_CHAIN};
}

/* A fiber's first function is made to return to code that nothing calls, and that only exits. */
static bool is_end_of_fiber(const cfi *info, uint64_t return_vaddr)
{
    uint64_t target;

    return machine_call_before(info->file, return_vaddr, &target) == CALL_NONE &&
           !machine_follows_syscall(info->file, return_vaddr) &&
           is_dead_end(info->file, return_vaddr);
}

static void find_uncharted(cfi *info, uint64_t vaddr, bool is_past, struct point *point)
{
    struct way *way = &point->way;
    uint64_t syscall;

    way->extent = 1;
    point->code = machine_recognize(info->file, vaddr, &syscall);
    if (point->code == CODE_SIGNAL_RETURN) {
        way->rule.kind = RULE_SIGNAL;
    } else if (point->code == CODE_CLONE) {
        /* glibc ends the unwind data just before the call, since it cannot hold for the child. */
        if (!find_charted(info, syscall - 1, way))
            way->rule = (struct unwind_rule){8, 0, RULE_DECODED};
        way->extent = 1;
    } else if (point->code == CODE_RETPOLINE) {
        way->rule = (struct unwind_rule){16, 0, RULE_DECODED};
    } else if (point->code == CODE_THREAD_START || is_in_entry_stub(info, vaddr)) {
        way->rule.kind = RULE_ENTRY;
    } else {
        way->rule = read_instructions(info, vaddr, is_past, &way->extent);
    }
    if (point->code == CODE_OTHER && is_past && is_end_of_fiber(info, vaddr + 1)) {
        point->code = CODE_CONTEXT_START;
        way->rule.kind = RULE_ENTRY;
    }
}

static void fill_point(cfi *info, struct code_point at, struct point *point)
{
    uint64_t vaddr;

    point->way = (struct way){{.kind = RULE_NONE}, 1};
    if (!elf_file_to_vaddr(info->file, at.file_offset, &vaddr))
        return;
    if (at.is_past && machine_is_context_start(info->file, vaddr + 1)) {
        point->code = CODE_CONTEXT_START;
        point->way.rule.kind = RULE_ENTRY;
    } else if (!(point->is_charted = find_charted(info, vaddr, &point->way))) {
        find_uncharted(info, vaddr, at.is_past, point);
    }
    if (point->way.entry)
        fde_ref(point->way.entry);
}

static struct point *known_point(const cfi *info, struct code_point at)
{
    uint64_t key = at.file_offset * 2 + at.is_past;

    return g_hash_table_lookup(info->points, &key);
}

static struct learned_page *learned_page(const cfi *info, uint64_t page_number)
{
    return g_hash_table_lookup(info->learned_pages, GUINT_TO_POINTER(page_number));
}

static void note_uncharted(cfi *info, uint64_t file_offset)
{
    struct learned_page *page = learned_page(info, file_offset / CODE_PAGE);

    if (!page) {
        page = g_new0(struct learned_page, 1);
        g_hash_table_insert(info->learned_pages, GUINT_TO_POINTER(file_offset / CODE_PAGE), page);
    }
    page->is_outdated = true;
    page->has_point[file_offset % CODE_PAGE / 8] |= 1 << file_offset % 8;
}

/* Valid until the next call. */
static struct point *point_at(cfi *info, struct code_point at)
{
    struct point *point = known_point(info, at);

    if (point)
        return point;
    if (g_hash_table_size(info->points) == MAX_POINTS) {
        g_hash_table_remove_all(info->points);
        g_hash_table_remove_all(info->learned_pages);
    }
    point = g_new0(struct point, 1);
    point->key = at.file_offset * 2 + at.is_past;
    fill_point(info, at, point);
    g_hash_table_add(info->points, point);
    if (!point->is_charted)
        note_uncharted(info, at.file_offset);
    return point;
}

static struct unwind_rule rule_of(const struct point *point)
{
    return point->code == CODE_CLONE ? (struct unwind_rule){.kind = RULE_ASK} : point->way.rule;
}

struct unwind_rule cfi_rule(cfi *info, struct code_point at)
{
    return rule_of(point_at(info, at));
}

static const struct point *uncharted_point(const cfi *info, const struct learned_page *page,
                                           uint64_t file_offset)
{
    if (!(page->has_point[file_offset % CODE_PAGE / 8] & 1 << file_offset % 8))
        return NULL;
    const struct point *point = known_point(info, (struct code_point){file_offset, false});
    return point ? point : known_point(info, (struct code_point){file_offset, true});
}

static void add_known_points(const cfi *info, struct unwind_page *to, uint64_t base, uint64_t start,
                             uint64_t end)
{
    const struct learned_page *learned = learned_page(info, base / CODE_PAGE);
    uint64_t known_until = start;

    if (!learned) {
        page_add_row(to, start, (struct unwind_rule){.kind = RULE_ASK});
        return;
    }
    for (uint64_t at = start; at < end; at++) {
        const struct point *point = uncharted_point(info, learned, base + at);

        if (point) {
            page_add_row(to, at, rule_of(point));
            known_until = at + point->way.extent;
        } else if (at == known_until) {
            page_add_row(to, at, (struct unwind_rule){.kind = RULE_ASK});
        }
    }
}

/* Returns how far it got. */
static uint64_t add_rows_at(cfi *info, struct unwind_page *to, uint64_t base, uint64_t at)
{
    const Elf64_Phdr *segment = elf_file_segment_at(info->file, base + at);
    struct way way;

    if (!segment) {
        page_add_row(to, at, (struct unwind_rule){.kind = RULE_ASK});
        return at + 1;
    }
    uint64_t within = base + at - segment->p_offset;
    uint64_t vaddr = segment->p_vaddr + within;
    bool is_found = find_charted(info, vaddr, &way);
    /* lld and mold start the next segment, with other vaddrs, in the same page of the file. */
    uint64_t size = MIN(MIN(way.extent, CODE_PAGE - at), segment->p_filesz - within);
    if (!is_found) {
        add_known_points(info, to, base, at, at + size);
        return at + size;
    }
    /* A last byte that doubles as the return address of the next function has two meanings. */
    bool is_shared = way.entry && vaddr + size == fde_header(way.entry)->end &&
                     machine_is_context_start(info->file, vaddr + size);
    if (size > is_shared)
        page_add_row(to, at, way.rule);
    if (is_shared)
        page_add_row(to, at + size - 1, (struct unwind_rule){.kind = RULE_ASK});
    return at + size;
}

void cfi_build_page(cfi *info, uint32_t page_number, struct unwind_page *page)
{
    struct learned_page *learned = learned_page(info, page_number);

    page_start(page);
    for (uint64_t at = 0; at < CODE_PAGE && !page_is_full(page);)
        at = add_rows_at(info, page, (uint64_t)page_number * CODE_PAGE, at);
    if (learned)
        learned->is_outdated = false;
}

bool cfi_page_is_outdated(const cfi *info, uint32_t page_number)
{
    const struct learned_page *learned = learned_page(info, page_number);

    return learned && learned->is_outdated;
}

int cfi_step_by_rule(struct unwind_rule rule, struct registers *registers, const memory *pages,
                     uint32_t *flags)
{
    struct cursor at = cursor_from(registers);
    bool fp_is_known = registers->known & REGISTER_BIT(REG_FP);

    *flags = 0;
    if (rule.kind == RULE_SIGNAL && !(at.flags & FRAME_CHAINED))
        return machine_leave_signal(registers, pages) ? STEP_TAKEN : END_UNREADABLE;
    if (!fp_is_known &&
        (rule.kind == RULE_FP || rule.kind == RULE_CHAIN || (at.flags & FRAME_CHAINED)))
        return END_NO_UNWIND_DATA;
    int end = unwind_step(&at, rule, memory_read_word, (void *)pages);
    if (end == END_GO_SYSTEM_STACK)
        return end;
    *flags = end == STEP_TAKEN ? (uint32_t)at.flags : 0;
    cursor_to_registers(&at, rule.fp_offset || fp_is_known, registers);
    return end == END_RESUME ? END_BAD_UNWIND_DATA : end;
}

int cfi_step(cfi *info, struct code_point at, struct registers *registers, const memory *pages,
             uint32_t *flags)
{
    const struct point *point = point_at(info, at);
    const struct way *way = &point->way;

    if (point->code == CODE_CLONE && machine_is_clone_child(registers))
        return END_WHOLE;
    if (!way->entry || way->rule.kind == RULE_SIGNAL || !(registers->known & REGISTER_BIT(REG_SP)))
        return cfi_step_by_rule(way->rule, registers, pages, flags);
    *flags = fde_header(way->entry)->is_signal_frame ? 0 : FRAME_RETURN;
    if (way->eh_return == EH_RETURN_JUMP)
        return END_BAD_UNWIND_DATA;
    uint64_t sp = registers->value[REG_SP];
    int64_t distance;
    if (way->rule.kind == RULE_FP && at.is_past && !(registers->known & REGISTER_BIT(REG_FP)) &&
        eh_return_fp_distance(info->file, way->entry, &distance)) {
        registers->value[REG_FP] = sp + (uint64_t)distance;
        registers->known |= REGISTER_BIT(REG_FP);
        *flags |= FRAME_DECODED;
    }
    int end = row_step(way->entry, &way->row, registers, pages);
    if (way->eh_return == EH_RETURN_COPY &&
        (end != STEP_TAKEN || !eh_return_mend_caller(registers, sp, pages)))
        return END_BAD_UNWIND_DATA;
    return end;
}

static bool can_be_return(cfi *info, const struct point *point, uint64_t vaddr, bool is_chained)
{
    uint64_t target;

    if (point->way.rule.kind == RULE_SIGNAL || point->way.rule.kind == RULE_ENTRY)
        return true;
    switch (machine_call_before(info->file, vaddr + 1, &target)) {
    case CALL_NONE: /* a JIT's runtime plants return addresses in its own stubs */
        return is_chained && !point->is_charted;
    case CALL_DIRECT:
        return !is_chained || !is_charted(info, target);
    default:
        return true;
    }
}

bool cfi_accepts_return(cfi *info, uint64_t file_offset, uint32_t flags)
{
    struct point *point = point_at(info, (struct code_point){file_offset, true});
    uint32_t kind = flags & (FRAME_CHAINED | FRAME_DECODED);
    uint64_t vaddr;

    if (!(point->checked & kind) && elf_file_to_vaddr(info->file, file_offset, &vaddr) &&
        can_be_return(info, point, vaddr, kind == FRAME_CHAINED))
        point->accepted |= kind;
    point->checked |= kind;
    return point->accepted & kind;
}

bool cfi_is_planted_return(cfi *info, uint64_t file_offset)
{
    return point_at(info, (struct code_point){file_offset, true})->code == CODE_CONTEXT_START;
}

bool cfi_begins_in_frame(cfi *info, struct code_point at)
{
    const struct way *way = &point_at(info, at)->way;
    struct way first;

    return way->entry && way->row.of[REG_PC].kind != LOCATION_UNDEFINED &&
           find_charted(info, fde_header(way->entry)->start, &first) &&
           first.rule.kind == RULE_SP && first.rule.cfa_offset > RETURN_POPS;
}
