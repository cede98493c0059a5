/*
 * The call frame information of one ELF file: for any instruction, how to find the caller's
 * registers. It gives the answer in two forms: a step for the loader, which can take every one, and
 * compact rows for BPF, which hands over what they cannot say.
 */
#pragma once

#include "elf/elf_file.h"
#include "step.h"
#include "unwind/expression.h"

typedef struct cfi cfi;

/* Reads nothing until it is asked. A file with no unwind data gives RULE_CHAIN everywhere. */
cfi *cfi_new(elf_file *file);
void cfi_free(cfi *info);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cfi, cfi_free)

/* The compact rule at a file offset. */
struct unwind_rule cfi_rule(cfi *info, uint64_t file_offset);

/* The rows for CODE_PAGE bytes of the file. */
void cfi_build_page(cfi *info, uint32_t page_number, struct unwind_page *page);

/*
 * Turns a frame's registers into its caller's, where the rule is RULE_SP, RULE_FP or RULE_ASK.
 * Returns STEP_TAKEN or a stack_end.
 */
int cfi_step(cfi *info, uint64_t file_offset, struct registers *registers, const memory *pages);

/*
 * Code with no unwind data may keep no frame of its own. The frame pointer then still belongs to an
 * older frame, and following it would skip a caller. These two ask for evidence against that: of
 * the code that the pointer was followed from, and of the call that it led to. `file_offset` is as
 * in a user_frame.
 */
bool cfi_keeps_frames(cfi *info, uint64_t file_offset);
bool cfi_calls_uncharted_code(cfi *info, uint64_t file_offset);
