/*
 * libgcc lands an exception by overwriting the registers and the return address that its own frame
 * has saved with those of the catching frame. Its unwind table does not say so, and following it
 * gives a plausible, wrong stack.
 */
#pragma once

#include "unwind/expression.h"
#include "unwind/fde.h"

#include "elf/elf_file.h"

enum eh_return_stage {
    EH_RETURN_NONE,
    EH_RETURN_COPY, /* in the calls during which the saved registers are overwritten */
    EH_RETURN_JUMP, /* the few instructions after them, where no stack is whole */
};

/* Lowers `end` to the vaddr at which the stage ends. */
enum eh_return_stage eh_return_stage_at(const elf_file *file, const fde *entry,
                                        const struct fde_row *row, uint64_t vaddr, uint64_t *end);

/* Corrects the caller's registers after a step out of an EH_RETURN_COPY frame at `sp`. */
bool eh_return_mend_caller(struct registers *caller, uint64_t sp, const memory *pages);

/*
 * That caller's frame pointer is lost. Finds how far it is above the stack pointer, if the function
 * keeps the same distance at all its calls.
 */
bool eh_return_fp_distance(const elf_file *file, const fde *caller, int64_t *distance);
