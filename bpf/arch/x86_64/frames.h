/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How rules are packed, and how each kind of frame is left, on x86-64. See step.h. */
#pragma once

#include "cursor.h"

/* A frame's record lies at its top, so a frame pointer also gives the caller's stack pointer. */
#define CHAIN_FINDS_SP 1

/* The frame of a function of Go's that switches stacks, and where asmcgocall keeps the depth. */
#define GO_SWITCHER_FRAME(rule)                                                                    \
    ((struct unwind_rule){(rule).fp_offset ? 16 : 8, (rule).fp_offset, RULE_SP})
#define GO_CALLBACK_SAVED_SP 0 /* in its frame, the earlier pointer of the system stack */
#define GO_CGO_DEPTH (-8)

/* A return address as it is fetched from. */
STEP_INLINE __u64 code_address(__u64 address)
{
    return address;
}

/* Where the return address is, from the frame address. */
STEP_INLINE __s32 rule_return_offset(struct unwind_rule rule)
{
    return -8;
}

/* Whether the caller's frame pointer and the return address lie as a chain needs them. */
STEP_INLINE int rule_has_record(struct unwind_rule rule)
{
    return rule.fp_offset == -16;
}

/* Whether the frame pointer then points to them. */
STEP_INLINE int rule_keeps_chain(struct unwind_rule rule)
{
    return rule.kind == RULE_CHAIN || (rule.kind == RULE_FP && rule.cfa_offset == 16);
}

/* From the top: cfa_offset in words (22 bits), fp_offset in words below it (6), the kind (4). */
STEP_INLINE struct unwind_rule rule_unpack(packed_rule packed)
{
    return (struct unwind_rule){((__s32)packed >> 10) * 8, -8 * (int)(packed >> 4 & 63),
                                packed & 15};
}

/* What does not fit becomes RULE_ASK. */
STEP_INLINE packed_rule rule_pack(struct unwind_rule rule)
{
    packed_rule packed =
        (__u32)rule.cfa_offset / 8 << 10 | (0U - (__u32)rule.fp_offset) / 8 % 64 << 4 | rule.kind;
    struct unwind_rule kept = rule_unpack(packed);

    return kept.cfa_offset == rule.cfa_offset && kept.fp_offset == rule.fp_offset ? packed
                                                                                  : RULE_ASK;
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

/*
 * A RULE_CHAIN with an fp_offset has been read from the instructions. If it has a cfa_offset as
 * well, it holds only where the stack pointer leads to the same frame address.
 */
STEP_INLINE int step_along_chain(struct cursor *at, struct unwind_rule rule, stack_reader read,
                                 void *stack)
{
    __u64 cfa = at->fp + 16;
    __u64 fp, pc;

    if (cfa % 8 || at->fp - at->sp > MAX_CHAIN_STEP ||
        (rule.cfa_offset && cfa != at->sp + (__s64)rule.cfa_offset) ||
        !read(stack, cfa - 16, &fp) || !read(stack, cfa - 8, &pc) || pc == 0)
        return END_NO_UNWIND_DATA;
    *at = (struct cursor){pc - 1, cfa, fp,
                          FRAME_RETURN | (rule.fp_offset ? FRAME_DECODED : FRAME_CHAINED)};
    return STEP_TAKEN;
}

STEP_INLINE int step_by_offsets(struct cursor *at, struct unwind_rule rule, stack_reader read,
                                void *stack)
{
    int is_decoded = rule.kind == RULE_DECODED;
    __u64 fp = at->fp;
    __u64 cfa = (rule.kind == RULE_FP ? fp : at->sp) + (__s64)rule.cfa_offset;
    __u64 pc;

    /* BPF reads only aligned words. */
    if ((cfa | (__u64)rule.fp_offset) % 8)
        return END_RESUME;
    if ((rule.fp_offset && !read(stack, cfa + (__s64)rule.fp_offset, &fp)) ||
        !read(stack, cfa - 8, &pc))
        return END_UNREADABLE;
    if (pc == 0) /* how runtimes that make their own stacks mark the outermost frame */
        return is_decoded ? END_NO_UNWIND_DATA : END_WHOLE;
    if (cfa == at->sp)
        return END_BAD_UNWIND_DATA;
    *at = (struct cursor){pc - 1, cfa, fp, FRAME_RETURN | (is_decoded ? FRAME_DECODED : 0)};
    return STEP_TAKEN;
}

/* For the kinds of rule that only this architecture has. */
STEP_INLINE int step_by_own_rule(struct cursor *at, struct unwind_rule rule, stack_reader read,
                                 void *stack)
{
    return END_RESUME;
}
