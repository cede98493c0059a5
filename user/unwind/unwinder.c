#include "unwind/unwinder.h"

#include "unwind/machine.h"

static int read_word(void *pages, __u64 address, __u64 *word)
{
    return memory_read(pages, address, word, sizeof *word);
}

static int follow_chain(struct registers *registers, const memory *pages)
{
    struct cursor at = {.sp = registers->value[REG_SP], .fp = registers->value[REG_FP]};

    if (!(registers->known & 1U << REG_FP))
        return END_NO_UNWIND_DATA;
    int end = unwind_step(&at, (struct unwind_rule){.kind = RULE_CHAIN}, read_word, (void *)pages);
    registers->value[REG_PC] = at.pc + 1;
    registers->value[REG_SP] = at.sp;
    registers->value[REG_FP] = at.fp;
    registers->known = 1U << REG_PC | 1U << REG_SP | 1U << REG_FP;
    return end;
}

/* Turns the registers into the caller's, and says in `flags` how that was found. */
static int step(struct user_frame *frame, const struct code *code, struct registers *registers,
                const memory *pages, uint32_t *flags)
{
    switch (code->cfi ? cfi_rule(code->cfi, code->file_offset).kind : RULE_CHAIN) {
    case RULE_ENTRY:
        return END_WHOLE;
    case RULE_SIGNAL:
        frame->pc += frame->flags & FRAME_RETURN;
        *flags = 0;
        return machine_leave_signal(registers, pages) ? STEP_TAKEN : END_UNREADABLE;
    case RULE_CHAIN:
        *flags = FRAME_RETURN | FRAME_CHAINED;
        return follow_chain(registers, pages);
    default:
        *flags = FRAME_RETURN;
        return cfi_step(code->cfi, code->file_offset, registers, pages);
    }
}

void unwind_stack(struct user_stack *stack, struct registers registers, const memory *pages,
                  code_finder find_code, void *context)
{
    int end = STEP_TAKEN;

    while (end == STEP_TAKEN) {
        struct user_frame *frame = &stack->frame[stack->count - 1];
        struct code code;
        uint32_t flags = 0;

        end = find_code(context, frame->pc, &code) ? step(frame, &code, &registers, pages, &flags)
                                                   : END_UNKNOWN_CODE;
        if (end == STEP_TAKEN && stack->count == MAX_FRAMES)
            end = END_TOO_DEEP;
        if (end == STEP_TAKEN)
            stack->frame[stack->count++] =
                (struct user_frame){registers.value[REG_PC] - (flags & FRAME_RETURN),
                                    (uint32_t)registers.value[REG_SP], flags};
    }
    stack->end = (enum stack_end)end;
}
