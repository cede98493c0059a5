/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Walks the current thread's user stack, for as long as the loader has supplied rows. */
#pragma once

#include "maps.h"

/* A block never crosses a page, so one unmapped page cannot fail a read of its neighbour. */
static __always_inline int read_stack(void *context, __u64 address, __u64 *word)
{
    struct scratch *scratch = context;
    __u64 block = address & ~(__u64)(STACK_BLOCK - 1);

    if (address % 8)
        return 0;
    if (block != scratch->block_address) {
        scratch->block_address = 1;
        if (bpf_probe_read_user(scratch->block, STACK_BLOCK, (void *)block))
            return 0;
        scratch->block_address = block;
    }
    *word = scratch->block[address / 8 % (STACK_BLOCK / 8)];
    return 1;
}

/* The functions below are global, so that the verifier checks each once, on its own. */

__noinline int find_range(__u32 layout_id, __u64 pc)
{
    struct code_layout *layout = bpf_map_lookup_elem(&layouts, &layout_id);
    __u64 index = 0;

    if (!layout)
        return -1;
    for (__u64 step = LAYOUT_RANGES / 2; step; step /= 2) {
        __u64 next = index + step;

        barrier_var(next); /* or clang drops the bound, which Linux 6.1 cannot work out itself */
        next %= LAYOUT_RANGES;
        /* Without a branch: the top bit says whether the range starts after pc, or is unused. */
        __u64 after = (pc - layout->range[next].start) | (layout->count - 1 - next);
        barrier_var(after);
        index += step & ((after >> 63) - 1);
    }
    return (int)index;
}

/* Leaves the rule in the scratch; 0 if the loader has yet to supply it. */
__noinline int find_rule(__u32 layout_id, __u64 pc)
{
    struct scratch *scratch = this_cpu(&scratches);
    struct code_layout *layout = bpf_map_lookup_elem(&layouts, &layout_id);
    __u64 index = (__u64)find_range(layout_id, pc);

    barrier_var(index);
    if (!scratch || !layout || index >= LAYOUT_RANGES)
        return 0;
    struct code_range *range = &layout->range[index];
    if (pc - range->start >= range->size)
        return 0;
    if (range->file == 0) {
        scratch->rule = (struct unwind_rule){.kind = RULE_CHAIN};
        return 1;
    }
    __u64 file_offset = pc - range->start + range->file_offset;
    struct unwind_page_key key = {range->file, (__u32)(file_offset / CODE_PAGE)};
    struct unwind_page *page = bpf_map_lookup_elem(&unwind_pages, &key);
    if (!page)
        return 0;
    scratch->rule = page_find_rule(page, file_offset % CODE_PAGE);
    return 1;
}

static __always_inline struct unwind_rule rule_at(struct scratch *scratch, __u64 pc)
{
    if (settings.unwind_mode == UNWIND_FP)
        return (struct unwind_rule){.kind = RULE_CHAIN};
    __u32 layout = scratch->view.layout;
    __u32 index = (__u32)(pc * 0x9e3779b97f4a7c15ULL >> 32) % CACHED_RULES;
    struct cached_rule *cached = bpf_map_lookup_elem(&rule_cache, &index);

    if (!cached || !layout)
        return (struct unwind_rule){.kind = RULE_ASK};
    if (cached->pc != pc || cached->layout != layout) {
        /* RULE_ASK is not kept: the loader may have a rule by the next time. */
        if (!find_rule(layout, pc) || scratch->rule.kind == RULE_ASK)
            return (struct unwind_rule){.kind = RULE_ASK};
        *cached = (struct cached_rule){pc, layout, scratch->rule};
    }
    return cached->rule;
}

static __always_inline void append_frame(struct scratch *scratch)
{
    struct user_frame *frame = (struct user_frame *)body_end(scratch);
    const struct cursor *at = &scratch->cursor;

    *frame = (struct user_frame){at->pc, (__u32)at->sp, (__u32)at->flags};
    scratch->used += sizeof *frame / 8;
    scratch->sample.frame_count++;
}

/* Appends the cursor's frame and moves on; 1 when the stack has ended. */
__noinline int walk_frame(void)
{
    struct scratch *scratch = this_cpu(&scratches);

    if (!scratch)
        return 1;
    struct unwind_rule rule = rule_at(scratch, scratch->cursor.pc);
    append_frame(scratch);
    int end = unwind_step(&scratch->cursor, rule, read_stack, scratch);
    if (end == STEP_TAKEN)
        return 0;
    scratch->sample.end = (__u8)end;
    return 1;
}

static long walk_frame_callback(__u32 index, void *unused)
{
    return walk_frame() ? 1 : 0;
}

static __always_inline void walk_stack(struct scratch *scratch)
{
    scratch->block_address = 1;
    scratch->sample.end = END_TOO_DEEP;
    bpf_loop(MAX_FRAMES, walk_frame_callback, NULL, 0);
}
