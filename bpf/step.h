/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One step of unwinding by compact rows. Free of BPF helpers: the loader runs the same code. */
#pragma once

#include "records.h"
#include "x86_64.h"

#define STEP_INLINE static inline __attribute__((always_inline, unused))

/* A frame chain is not trusted to jump further than this. */
#define MAX_CHAIN_STEP (1024 * 1024)

struct cursor {
    __u64 pc; /* as in user_frame */
    __u64 sp;
    __u64 fp;
    __u64 flags; /* FRAME_* */
};

/* Reads one word of the thread's stack; nonzero on success. */
typedef int (*stack_reader)(void *stack, __u64 address, __u64 *word);

#define STEP_TAKEN (-1)

STEP_INLINE struct unwind_rule page_find_rule(const struct unwind_page *page, __u64 offset)
{
    __u64 row = 0;

    for (__u64 step = 64; step; step /= 2)
        if (row + step < PAGE_ROWS && page->start[row + step] <= offset)
            row += step;
    return page->rule[row];
}

STEP_INLINE int step_over_signal(struct cursor *at, stack_reader read, void *stack)
{
    __u64 fp, sp, pc;

    if (!read(stack, at->sp + UCONTEXT_FP, &fp) || !read(stack, at->sp + UCONTEXT_SP, &sp) ||
        !read(stack, at->sp + UCONTEXT_PC, &pc))
        return END_UNREADABLE;
    *at = (struct cursor){.pc = pc, .sp = sp, .fp = fp};
    return STEP_TAKEN;
}

/* Moves the cursor to the caller and returns STEP_TAKEN, or leaves it and returns a stack_end. */
STEP_INLINE int unwind_step(struct cursor *at, struct unwind_rule rule, stack_reader read,
                            void *stack)
{
    int chained = rule.kind == RULE_CHAIN;
    __u64 fp = at->fp;
    __u64 cfa, pc;

    if (rule.kind == RULE_ENTRY)
        return END_WHOLE;
    if (rule.kind == RULE_SIGNAL)
        return step_over_signal(at, read, stack);
    if (chained) {
        if (fp % 8 || fp - at->sp > MAX_CHAIN_STEP)
            return END_NO_UNWIND_DATA;
        cfa = fp + 16;
        rule.fp_offset = -16;
    } else if (rule.kind == RULE_SP || rule.kind == RULE_FP) {
        cfa = (rule.kind == RULE_SP ? at->sp : fp) + (__s64)rule.cfa_offset;
        /* A frame pointer may lead down, to the stack that a thread has switched from. */
        if (cfa % 8 || (rule.kind == RULE_SP && cfa <= at->sp))
            return END_BAD_UNWIND_DATA;
    } else {
        return END_RESUME;
    }
    if ((rule.fp_offset && !read(stack, cfa + (__s64)rule.fp_offset, &fp)) ||
        !read(stack, cfa - 8, &pc))
        return chained ? END_NO_UNWIND_DATA : END_UNREADABLE;
    if (pc == 0) /* how runtimes that make their own stacks mark the outermost frame */
        return chained ? END_NO_UNWIND_DATA : END_WHOLE;
    *at = (struct cursor){pc - 1, cfa, fp, FRAME_RETURN | (chained ? FRAME_CHAINED : 0)};
    return STEP_TAKEN;
}
