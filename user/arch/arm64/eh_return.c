#include "arch/eh_return.h"

#include "arch/instruction.h"
#include "encoding.h"
#include "step.h"

#define MAX_FUNCTION 512 /* instructions; those of GCC 12 have about 100 */
#define MAX_CALLER 16384 /* bytes */
#define MAX_FRAME 8192
#define RET 0xd65f03c0
/* In an _Unwind_Context, from the address of the saved link register to the frame address. */
#define LINK_SLOT_TO_CFA (8 * (98 - REG_LINK))

static bool is_control(const uint32_t *word)
{
    struct instruction decoded;

    return instruction_decode(&(struct reader){(const uint8_t *)word, sizeof *word}, &decoded) &&
           decoded.effect >= EFFECT_CALL;
}

/* Recognises a call of _Unwind_DebugHook, which is an empty function. */
static bool calls_hook(const elf_file *file, uint32_t word, uint64_t vaddr)
{
    uint32_t callee[3];

    if (!is_bl(word) ||
        !elf_file_read(file, vaddr + (uint64_t)branch_distance(word), callee, sizeof callee))
        return false;
    size_t at = callee[0] == BTI_C;
    return callee[at + (callee[at] == NOP)] == RET;
}

/*
 * The call that copies the registers is the last one before the hook's. From there the code runs
 * straight into the epilogue, or jumps to it, and that ends by adding a register to the stack
 * pointer.
 */
static bool find_stages(const elf_file *file, uint64_t start, const uint32_t *code, size_t count,
                        uint8_t *stage)
{
    size_t hook = 0, last = 0;

    for (size_t i = 1; i < count; i++) {
        hook = calls_hook(file, code[i], start + i * INSTRUCTION_SIZE) ? i : hook;
        last = (code[i] & 0xffe0ffff) == 0x8b2063ff ? i : last; /* add sp, sp, xN */
    }
    if (!hook || !last)
        return false;
    for (size_t i = last; i > 0 && !is_control(&code[i]); i--)
        stage[i] = EH_RETURN_JUMP;
    for (size_t i = last; i < count && !is_control(&code[i - 1]); i++)
        stage[i] = EH_RETURN_JUMP;
    for (size_t i = hook + 1; i < count && (i == hook + 1 || !is_control(&code[i - 1])); i++)
        stage[i] = EH_RETURN_JUMP;
    size_t copy = hook;
    do
        stage[copy--] = EH_RETURN_JUMP;
    while (copy > 0 && !is_bl(code[copy]));
    stage[copy] = EH_RETURN_COPY;
    return true;
}

enum eh_return_stage eh_return_stage_at(const elf_file *file, const fde *entry,
                                        const struct fde_row *row, uint64_t vaddr, uint64_t *end)
{
    const struct fde_header *function = fde_header(entry);
    uint64_t count = (function->end - function->start) / INSTRUCTION_SIZE;
    uint64_t at = (vaddr - function->start) / INSTRUCTION_SIZE;
    uint32_t code[MAX_FUNCTION];

    /* These two carry the exception to its handler; ordinary functions never save them. */
    if (row->of[0].kind != LOCATION_AT_CFA || row->of[1].kind != LOCATION_AT_CFA ||
        count > MAX_FUNCTION || at >= count ||
        !elf_file_read(file, function->start, code, count * INSTRUCTION_SIZE))
        return EH_RETURN_NONE;
    uint8_t stage[MAX_FUNCTION] = {EH_RETURN_NONE};
    uint64_t next = at;

    if (!find_stages(file, function->start, code, count, stage))
        return EH_RETURN_NONE;
    while (next < count && stage[next] == stage[at])
        next++;
    *end = MIN(*end, function->start + next * INSTRUCTION_SIZE);
    return stage[at];
}

bool eh_return_mend_caller(struct registers *caller, uint64_t sp, const memory *pages)
{
    uint64_t cfa = caller->value[REG_SP];
    uint64_t link_slot;
    /* The end of the _Unwind_Context in which the frame describes itself. */
    struct {
        uint64_t cfa, return_address;
    } context;

    for (uint64_t at = sp + LINK_SLOT_TO_CFA; cfa - sp <= MAX_FRAME && at + sizeof context <= cfa;
         at += 8) {
        if (memory_read(pages, at, &context, sizeof context) && context.cfa == cfa &&
            memory_read(pages, at - LINK_SLOT_TO_CFA, &link_slot, sizeof link_slot) &&
            link_slot - sp < cfa - sp) {
            caller->value[REG_PC] = code_address(context.return_address);
            caller->known = REGISTER_BIT(REG_PC) | REGISTER_BIT(REG_SP);
            return true;
        }
    }
    return false;
}

/*
 * A frame of fixed size is made before the first branch after the frame pointer has been set, and
 * nothing jumps back into that. A loop there probes a large frame, or calls alloca.
 */
bool eh_return_fp_distance(const elf_file *file, const fde *caller, int64_t *distance)
{
    const struct fde_header *function = fde_header(caller);
    uint8_t bytes[MAX_CALLER];
    struct reader code = {bytes, function->end - function->start};
    int64_t at = 0, fp_set_at = -1, grown_at = -1;
    bool is_made = false;
    struct instruction next;

    if (code.size > sizeof bytes || !elf_file_read(file, function->start, bytes, code.size))
        return false;
    for (; reader_has_more(&code); at += INSTRUCTION_SIZE) {
        if (!instruction_decode(&code, &next) || next.spoils_sp)
            return false;
        bool moves_sp = next.effect == EFFECT_ADD_SP || next.effect == EFFECT_STORE;
        bool jumps = next.effect == EFFECT_BRANCH || next.effect == EFFECT_JUMP;
        int64_t target = at + (int64_t)INSTRUCTION_SIZE + next.value;

        if (next.effect == EFFECT_FP_FROM_SP) {
            if (fp_set_at >= 0)
                return false;
            fp_set_at = at;
            *distance = next.value;
        } else if (fp_set_at >= 0 && moves_sp && next.value < 0) {
            if (is_made)
                return false;
            grown_at = at;
            *distance -= next.value;
        } else if (jumps && target > fp_set_at && target <= grown_at) {
            return false;
        }
        is_made |= fp_set_at >= 0 && next.effect >= EFFECT_CALL;
    }
    return is_made;
}
