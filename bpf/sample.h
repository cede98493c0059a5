/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Builds a sample of the current thread in the scratch, and sends it. */
#pragma once

#include "copy.h"
#include "return_probes.h"
#include "sources.h"
#include "targets.h"
#include "walk.h"

/* Up to here user space starts a stack afresh, so that it has every register to unwind with. */
#define MAX_RESTART_DISTANCE (MAX_STACK_COPY / 2)

/* What a perf event's program is given: the kernel's bpf_perf_event_data. */
struct overflow {
    interrupted_registers registers;
    __u64 period;
};

/* Keeps of user space's view only what still holds for the process's present code. */
static __always_inline void check_view(struct scratch *scratch, struct task_struct *task)
{
    struct process_view *view = &scratch->view;
    struct code_stamp stamp = {(__u32)task->self_exec_id, (__u32)task->mm->exec_vm};

    /* A view from before the first sample has no stamp yet, but its slots are good. */
    if (view->stamp.exec_id && stamp.exec_id != view->stamp.exec_id)
        view->slot_count = 0;
    if (stamp.exec_id != view->stamp.exec_id || stamp.code_pages != view->stamp.code_pages) {
        view->id = 0;
        view->layout = 0;
    }
    scratch->sample.stamp = stamp;
    scratch->sample.view = view->id;
}

static __always_inline bool is_readable(__u64 address)
{
    char byte;

    return bpf_probe_read_user(&byte, 1, (void *)address) == 0;
}

/* Late in an exec, the registers still belong to a program whose memory is gone. */
static __always_inline bool has_left_its_program(struct scratch *scratch, struct task_struct *task)
{
    __u64 code = task->mm->start_code; /* 0 until the new program is nearly set up */

    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): inside libbpf's macro */
    return BPF_CORE_READ_BITFIELD(task, in_execve) && (!code || !is_readable(scratch->saved.sp));
}

static __always_inline void describe_thread(struct sample_record *sample, struct task_struct *task,
                                            __u32 pid, __u64 now)
{
    *sample = (struct sample_record){
        .header = {RECORD_SAMPLE, bpf_get_smp_processor_id(), now},
        .pid = pid,
        .tid = tid_of(task),
        .flags = task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER) ? SAMPLE_NO_MEMORY : 0,
        .thread_pointer = thread_pointer_of(task),
        .thread = (__u64)task,
    };
    __builtin_memcpy(sample->thread_name, task->comm, sizeof sample->thread_name);
}

/* For a thread whose stack user space is to unwind from the start. */
static __always_inline void describe_registers(struct thread_record *record,
                                               struct task_struct *task)
{
    struct sample_record *sample = &record->sample;
    struct entry_registers saved;

    if (!(sample->flags & SAMPLE_NO_MEMORY) && !BPF_CORE_READ(task, mm)) {
        sample->end = END_EXITING;
    } else if (!(sample->flags & SAMPLE_NO_MEMORY)) {
        bpf_probe_read_kernel(&saved, sizeof saved, (void *)bpf_task_pt_regs(task));
        to_dwarf_order(record->registers, &saved);
        record->pc = saved.ip - is_in_syscall(&saved);
        record->main_stack_top = BPF_CORE_READ(task, mm, start_stack);
        sample->stamp =
            (struct code_stamp){(__u32)task->self_exec_id, (__u32)BPF_CORE_READ(task, mm, exec_vm)};
        sample->end = is_32_bit(&saved) ? END_32_BIT : END_RESTART;
    }
}

/*
 * Fills in the header and the sources. False if the thread has no user stack to walk. `user` has
 * the registers of a thread that was interrupted in user mode, and is otherwise NULL.
 *
 * A thread that exits can be joined, and its stack and slot reused, while it still has its mm. A
 * waker is safe from that: it has yet to wake the thread that joins it.
 */
static __always_inline bool begin_sample_as(bool is_waker, struct scratch *scratch,
                                            struct task_struct *task,
                                            const interrupted_registers *user,
                                            const struct process_view *view, __u32 pid, __u64 now)
{
    struct sample_record *sample = &scratch->sample;

    describe_thread(sample, task, pid, now);
    sample->header.lane += scratch->level * MAX_CPUS;
    scratch->used = scratch->frame_count = 0;
    scratch->leaf_rule = RULE_ASK;
    scratch->view = *view;
    append_cgroup(scratch, task);

    if (sample->flags & SAMPLE_NO_MEMORY)
        return false;
    if (!task->mm || (!is_waker && (task->flags & PF_EXITING) && task->signal->live.counter)) {
        sample->end = END_EXITING;
        return false;
    }
    if (user)
        copy_interrupted(&scratch->saved, user);
    else
        bpf_probe_read_kernel(&scratch->saved, sizeof scratch->saved,
                              (void *)bpf_task_pt_regs(task));
    check_view(scratch, task);
    if (!user && has_left_its_program(scratch, task)) {
        sample->end = END_EXEC;
        return false;
    }
    append_sources(scratch, task, is_waker);

    bool in_syscall = is_in_syscall(&scratch->saved);
    scratch->cursor =
        (struct cursor){scratch->saved.ip - in_syscall, scratch->saved.sp, scratch->saved.bp, 0};
    SET_LINK(&scratch->cursor, link_of(&scratch->saved));
    return true;
}

static __always_inline bool begin_sample(struct scratch *scratch, struct task_struct *task,
                                         const interrupted_registers *user,
                                         const struct process_view *view, __u32 pid, __u64 now)
{
    return begin_sample_as(false, scratch, task, user, view, pid, now);
}

static __always_inline void append_kernel_stack(struct scratch *scratch, void *context)
{
    bool brief = scratch->sample.end == END_OVERLOAD;

    open_section(scratch, SECTION_KERNEL_FRAMES, 0);
    long size = bpf_get_stack(context, body_end(scratch), MAX_KERNEL_FRAMES * 8, 0);
    if (size > 0)
        scratch->used += brief ? 1 : (__u64)size / 8;
    close_section(scratch);
}

static __always_inline void append_goroutine(struct scratch *scratch)
{
    if (!find_goroutine(scratch))
        return;
    open_section(scratch, SECTION_GOROUTINE, 0);
    *(struct goroutine *)body_end(scratch) = scratch->goroutine;
    scratch->used += sizeof(struct goroutine) / 8;
    close_section(scratch);
}

/* Appends the registers that user space goes on from, and sends it the stack. */
static __always_inline void hand_over(struct scratch *scratch)
{
    struct sample_record *sample = &scratch->sample;
    /* Code that a signal has interrupted may have its frame address in any register. */
    bool restart = scratch->cursor.sp - scratch->saved.sp <= MAX_RESTART_DISTANCE ||
                   !(scratch->cursor.flags & FRAME_RETURN);

    if (restart) {
        scratch->used -= (scratch->frame_count - 1) * (sizeof(struct user_frame) / 8);
        scratch->frame_count = 1;
        close_section(scratch);
        sample->end = END_RESTART;
    }
    open_section(scratch, SECTION_REGISTERS, 0);
    __u64 *registers = body_end(scratch);
    to_dwarf_order(registers, &scratch->saved);
    if (!restart) {
        registers[REG_SP] = scratch->cursor.sp;
        registers[REG_FP] = scratch->cursor.fp;
        registers[REG_PC] = scratch->cursor.pc + (scratch->cursor.flags & FRAME_RETURN);
    }
    scratch->used += MACHINE_REGISTERS;
    close_section(scratch);
    append_probed_returns(scratch);
    append_goroutine(scratch);
    send_stack(scratch, registers[REG_SP]);
}

static __always_inline void append_stack_top(struct scratch *scratch)
{
    open_section(scratch, SECTION_STACK_TOP, 0);
    struct stack_top *top = (struct stack_top *)body_end(scratch);

    top->pc = scratch->saved.ip;
    top->fp = scratch->saved.bp;
    SET_LINK(top, code_address(link_of(&scratch->saved)));
    if (bpf_probe_read_user(top->word, sizeof top->word, (void *)scratch->saved.sp) == 0)
        scratch->used += sizeof *top / 8;
    close_section(scratch);
}

/* It must be the last section before send_sample(), which may shorten it. */
static __always_inline void append_user_stack(struct scratch *scratch, bool brief)
{
    open_section(scratch, SECTION_USER_FRAMES, 0);
    if (brief || is_32_bit(&scratch->saved)) {
        append_frame(scratch);
        scratch->sample.end = brief ? END_OVERLOAD : END_32_BIT;
    } else {
        walk_stack(scratch);
    }
    close_section(scratch);
}

static __always_inline bool is_unsure_of_slots(const struct scratch *scratch)
{
    return scratch->frame_count &&
           (!scratch->sample.view || (scratch->view.flags & VIEW_SLOT_UNSURE));
}

/*
 * Sends the sample, and before it the memory that user space will need. With a NULL context it has
 * no kernel stack. False if it is lost.
 */
static __always_inline bool send_sample(struct scratch *scratch, void *context)
{
    struct sample_record *sample = &scratch->sample;
    bool unsure = is_unsure_of_slots(scratch);
    bool needs_rows = sample->end == END_RESUME && settings.unwind_mode == UNWIND_TABLES;
    enum haste haste = needs_rows ? WANTED_SOON : CAN_WAIT;

    if (unsure)
        send_thread_locals(scratch);
    if (sample->end == END_RESUME)
        hand_over(scratch);
    else if (settings.unwind_mode == UNWIND_TABLES && scratch->frame_count &&
             scratch->leaf_rule == RULE_CHAIN)
        append_stack_top(scratch);
    if (context)
        append_kernel_stack(scratch, context);

    __u64 used = scratch->used;
    barrier_var(used);
    if (used > BODY_WORDS)
        return false;
    return send(sample, sizeof *sample + used * 8, unsure ? WANTED_NOW : haste) == 0;
}
