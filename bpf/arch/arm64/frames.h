/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How rules are packed, and how each kind of frame is left, on arm64. See step.h. */
#pragma once

#include "cursor.h"

/*
 * A frame's record may lie anywhere in it. So the stack pointer of a FRAME_CHAINED frame is only a
 * lower bound, and that frame must be left by its own record.
 */
#define CHAIN_FINDS_SP 0

/* The frame of a function of Go's that switches stacks (morestack has none). */
#define GO_SWITCHER_FRAME(rule)                                                                    \
    ((rule).kind == RULE_GOROUTINE && !(rule).cfa_offset                                           \
         ? (struct unwind_rule){0, 0, RULE_SP}                                                     \
         : (struct unwind_rule){16, -24, RULE_SP, -16})
#define GO_CALLBACK_SAVED_SP 16 /* in its frame, the earlier pointer of the system stack */
#define GO_CGO_DEPTH 8          /* from where asmcgocall keeps the goroutine */

/*
 * A return address without the signature that pointer authentication puts in its unused bits. Which
 * those are depends on the kernel. The CPU knows, and user space tells BPF.
 */
#ifdef __bpf__
#include "settings.h"

STEP_INLINE __u64 code_address(__u64 address)
{
    return address & settings.code_address_mask;
}
#else
STEP_INLINE __u64 code_address(__u64 address)
{
    register __u64 link __asm__("x30") = address & (~0ULL >> 9);

    __asm__("hint #7" : "+r"(link)); /* xpaclri, which does nothing on a CPU that does not sign */
    return link;
}
#endif

/* Where the return address is, from the frame address; 0 if it is in the link register. */
STEP_INLINE __s32 rule_return_offset(struct unwind_rule rule)
{
    return rule.link_offset;
}

/* Whether the caller's frame pointer and the return address lie as a chain needs them. */
STEP_INLINE int rule_has_record(struct unwind_rule rule)
{
    return rule.link_offset && rule.fp_offset == rule.link_offset - 8;
}

/*
 * Whether the frame pointer then points to them. The ABI says so, but unwind data mostly does not.
 */
STEP_INLINE int rule_keeps_chain(struct unwind_rule rule)
{
    return rule.kind == RULE_CHAIN || rule_has_record(rule);
}

/*
 * From the top: cfa_offset in words (17 bits), a distance in words (8), these flags, the kind (4).
 * GCC and Go save the link register near the bottom of a frame, and clang near the top.
 */
#define PACKED_LINK 0x10
#define PACKED_FP 0x20          /* it is saved just below the link register */
#define PACKED_FROM_BOTTOM 0x40 /* the distance is up from cfa_offset below the frame address */

STEP_INLINE struct unwind_rule rule_unpack(packed_rule packed)
{
    __s32 cfa_offset = (__s32)(packed >> 15) * 8;
    __s32 distance = (__s32)(packed >> 7 & 255) * 8;
    /* Masks, as the verifier would follow every combination of branches. */
    __s32 from_bottom = (__s32)(packed << 25) >> 31;
    __s32 has_fp = (__s32)(packed << 26) >> 31;
    __s32 has_link = (__s32)(packed << 27) >> 31;

    __asm__("" : "+r"(from_bottom), "+r"(has_fp), "+r"(has_link));
    __s32 link_offset = ((2 * distance - cfa_offset) & from_bottom) - distance;
    return (struct unwind_rule){cfa_offset, (link_offset - 8) & has_fp, packed & 15,
                                link_offset & has_link};
}

/* What does not fit becomes RULE_ASK. */
STEP_INLINE packed_rule rule_pack(struct unwind_rule rule)
{
    __u32 from_top = 0U - (__u32)rule.link_offset;
    __u32 distance = from_top < 256 * 8 ? from_top : (__u32)rule.cfa_offset - from_top;
    packed_rule packed = (__u32)rule.cfa_offset / 8 << 15 | distance / 8 % 256 << 7 |
                         (distance != from_top ? PACKED_FROM_BOTTOM : 0) |
                         (rule.fp_offset ? PACKED_FP : 0) | (rule.link_offset ? PACKED_LINK : 0) |
                         rule.kind;
    struct unwind_rule kept = rule_unpack(packed);

    return kept.cfa_offset == rule.cfa_offset && kept.fp_offset == rule.fp_offset &&
                   kept.link_offset == rule.link_offset
               ? packed
               : RULE_ASK;
}

STEP_INLINE int step_over_signal(struct cursor *at, stack_reader read, void *stack)
{
    __u64 fp, link, sp, pc;

    if (at->flags & FRAME_CHAINED)
        return END_NO_UNWIND_DATA;
    if (!read(stack, at->sp + UCONTEXT_FP, &fp) || !read(stack, at->sp + UCONTEXT_LINK, &link) ||
        !read(stack, at->sp + UCONTEXT_SP, &sp) || !read(stack, at->sp + UCONTEXT_PC, &pc))
        return END_UNREADABLE;
    *at = (struct cursor){.pc = pc, .sp = sp, .fp = fp, .link = link};
    return STEP_TAKEN;
}

/* Go's record lies a word below the stack pointer. */
STEP_INLINE int may_point_to_record(const struct cursor *at)
{
    return at->fp % 8 == 0 && at->fp + 8 - at->sp <= MAX_CHAIN_STEP;
}

/*
 * A RULE_CHAIN with an fp_offset has been read from the instructions, and finds the stack pointer.
 */
STEP_INLINE int step_along_chain(struct cursor *at, struct unwind_rule rule, stack_reader read,
                                 void *stack)
{
    __u64 fp, pc;

    if (!may_point_to_record(at) || !read(stack, at->fp, &fp) || !read(stack, at->fp + 8, &pc) ||
        pc == 0)
        return END_NO_UNWIND_DATA;
    *at = (struct cursor){code_address(pc) - 1,
                          at->fp - (rule.fp_offset ? (__s64)rule.fp_offset : -16), fp,
                          FRAME_RETURN | (rule.fp_offset ? FRAME_DECODED : FRAME_CHAINED)};
    return STEP_TAKEN;
}

STEP_INLINE int step_by_offsets(struct cursor *at, struct unwind_rule rule, stack_reader read,
                                void *stack)
{
    __u64 doubt = rule.kind == RULE_DECODED ? FRAME_DECODED : 0;
    __u64 fp = at->fp, pc = at->link;
    __u64 cfa = (rule.kind == RULE_FP ? fp : at->sp) + (__s64)rule.cfa_offset;

    if ((at->flags & FRAME_CHAINED) && rule.kind != RULE_FP) {
        if (!rule_has_record(rule) || !may_point_to_record(at))
            return END_NO_UNWIND_DATA;
        cfa = fp - (__s64)rule.fp_offset;
        doubt = FRAME_DECODED;
    }
    /* BPF reads only aligned words. */
    if (cfa % 8)
        return END_RESUME;
    if ((rule.fp_offset && !read(stack, cfa + (__s64)rule.fp_offset, &fp)) ||
        (rule.link_offset && !read(stack, cfa + (__s64)rule.link_offset, &pc)))
        return END_UNREADABLE;
    /*
     * Also how a thread starts, and how runtimes that make their own stacks mark the outermost
     * frame.
     */
    if (pc == 0 && doubt)
        return END_NO_UNWIND_DATA;
    if (pc == 0)
        return rule.link_offset || !(at->flags & FRAME_RETURN) ? END_WHOLE : END_BAD_UNWIND_DATA;
    *at = (struct cursor){code_address(pc) - 1, cfa, fp, FRAME_RETURN | doubt};
    return STEP_TAKEN;
}

/* For the kinds of rule that only this architecture has. */
STEP_INLINE int step_by_own_rule(struct cursor *at, struct unwind_rule rule, stack_reader read,
                                 void *stack)
{
    struct cursor caller = *at;

    if (rule.kind != RULE_GO_INJECTED)
        return END_RESUME;
    if (step_by_offsets(&caller, rule, read, stack) != STEP_TAKEN ||
        !read(stack, caller.sp, &caller.link))
        return END_UNREADABLE;
    *at = (struct cursor){caller.pc + 1, caller.sp + 16, caller.fp, 0, caller.link};
    return STEP_TAKEN;
}
