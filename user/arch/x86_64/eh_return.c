#include "arch/eh_return.h"

#include "arch/instruction.h"
#include "registers.h"

#define MAX_FUNCTION 2048 /* bytes; those of GCC 12 have under 1,000 */
#define MAX_FRAME 2048

/* Where each stage starts, as an offset in the function. */
struct stages {
    size_t copy, jump, end;
};

/* The last two calls before the stack pointer is set are the copy and a hook for debuggers. */
static bool find_stages(struct reader code, struct stages *stages)
{
    static const char switches_stack[] = "\x48\x89\xcc"; /* mov %rcx, %rsp */
    struct instruction next;
    bool has_switched = false;

    for (size_t at = 0; instruction_decode(&code, &next); at = code.at) {
        has_switched |= code.at - at == 3 && memcmp(code.bytes + at, switches_stack, 3) == 0;
        if (next.effect == EFFECT_CALL) {
            stages->copy = stages->jump - 1;
            stages->jump = code.at;
        } else if (has_switched &&
                   (next.effect == EFFECT_RETURN || next.effect == EFFECT_JUMP_INDIRECT)) {
            stages->end = code.at;
            return stages->copy < stages->jump;
        }
    }
    return false;
}

enum eh_return_stage eh_return_stage_at(const elf_file *file, const fde *entry,
                                        const struct fde_row *row, uint64_t vaddr, uint64_t *end)
{
    const struct fde_header *function = fde_header(entry);
    uint64_t size = function->end - function->start;
    uint64_t at = vaddr - function->start;
    uint8_t code[MAX_FUNCTION];
    struct stages stages = {0};

    /* These two carry the exception to its handler; ordinary functions never save them. */
    if (row->of[REG_AX].kind != LOCATION_AT_CFA || row->of[REG_DX].kind != LOCATION_AT_CFA ||
        size > sizeof code || !elf_file_read(file, function->start, code, size) ||
        !find_stages((struct reader){code, size}, &stages) || at >= stages.end)
        return EH_RETURN_NONE;
    if (at < stages.copy) {
        *end = MIN(*end, function->start + stages.copy);
        return EH_RETURN_NONE;
    }
    *end = MIN(*end, function->start + (at < stages.jump ? stages.jump : stages.end));
    return at < stages.jump ? EH_RETURN_COPY : EH_RETURN_JUMP;
}

bool eh_return_mend_caller(struct registers *caller, uint64_t sp, const memory *pages)
{
    uint64_t cfa = caller->value[REG_SP];
    /* The middle of the _Unwind_Context in which the frame describes itself. */
    struct {
        uint64_t return_slot, spare_slot, cfa, return_address;
    } context;

    for (uint64_t at = sp; cfa - sp <= MAX_FRAME && at + sizeof context <= cfa; at += 8) {
        if (memory_read(pages, at, &context, sizeof context) && context.return_slot == cfa - 8 &&
            context.cfa == cfa) {
            caller->value[REG_PC] = context.return_address;
            caller->known = REGISTER_BIT(REG_PC) | REGISTER_BIT(REG_SP);
            return true;
        }
    }
    return false;
}

/* Arguments are pushed, and that cannot be told from a prologue. */
bool eh_return_fp_distance(const elf_file *file, const fde *caller, int64_t *distance)
{
    return false;
}
