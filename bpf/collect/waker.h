/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds who wakes a target's thread. In an interrupt the current task is only a bystander, and the
 * preempt count alone tells that: an interrupt from user mode runs on the task's own stack.
 */
#pragma once

#include "collect/wall.h"

/* Jiffies, which cost less to read than the clock; well within SIGNATURE_LIFE at any HZ. */
#define WAKER_LIFE 16

const volatile struct preempt_layout preempt_layout = {};

struct cpu_context {
    __u64 preempt_count; /* its address, once that is known */
    /* The interrupt_level() at which a timer's function is running, or 0. */
    __s64 timer_level;
    __s64 wheel_level; /* the timer wheel runs in a softirq, which an hrtimer can interrupt */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_context);
} cpu_contexts SEC(".maps");

#define LEVEL_UNKNOWN (-1)

/*
 * 0 in a task's own context. BPF can name a per-CPU variable only if kallsyms has data symbols,
 * which many kernels leave out. So the count is found from the run queue, which is one too.
 */
static __always_inline __s64 interrupt_level(struct cpu_context *cpu)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 count;

    if (PREEMPT_COUNT_IS_IN_TASK)
        count = preempt_count_in(task);
    if (!PREEMPT_COUNT_IS_IN_TASK && !cpu->preempt_count && preempt_layout.interrupt_mask &&
        bpf_core_field_exists(task->se.cfs_rq)) {
        struct rq *queue = BPF_CORE_READ(task, se.cfs_rq, rq);

        if (queue && BPF_CORE_READ(queue, cpu) == (int)bpf_get_smp_processor_id())
            cpu->preempt_count = (__u64)queue + preempt_layout.from_run_queue;
    }
    if (!PREEMPT_COUNT_IS_IN_TASK &&
        (!cpu->preempt_count ||
         bpf_probe_read_kernel(&count, sizeof count, (void *)cpu->preempt_count)))
        return LEVEL_UNKNOWN;
    /* PREEMPT_RT counts softirqs in the task. */
    if (bpf_core_field_exists(task->softirq_disable_cnt))
        count |= task->softirq_disable_cnt;
    return count & preempt_layout.interrupt_mask;
}

static __always_inline int note_timer(bool is_of_wheel, bool is_running)
{
    struct cpu_context *cpu = this_cpu(&cpu_contexts);

    if (cpu)
        *(is_of_wheel ? &cpu->wheel_level : &cpu->timer_level) =
            is_running ? interrupt_level(cpu) : 0;
    return 0;
}

SEC("?tp_btf/hrtimer_expire_entry")
int waker_hrtimer(void *context)
{
    return note_timer(false, true);
}

SEC("?tp_btf/hrtimer_expire_exit")
int waker_hrtimer_end(void *context)
{
    return note_timer(false, false);
}

SEC("?tp_btf/timer_expire_entry")
int waker_timer(void *context)
{
    return note_timer(true, true);
}

SEC("?tp_btf/timer_expire_exit")
int waker_timer_end(void *context)
{
    return note_timer(true, false);
}

/* An interrupt wakes these on its way out, when the preempt count no longer shows it. */
static __always_inline bool serves_softirqs(struct task_struct *task)
{
    char name[8];

    if (!(task->flags & PF_KTHREAD))
        return false;
    __builtin_memcpy(name, task->comm, sizeof name);
    return bpf_strncmp(name, sizeof name, "ksoftirq") == 0 ||
           bpf_strncmp(name, sizeof name, "ktimers/") == 0;
}

/* As announce_wait(), but with one frame, and named after the process. 0 if it is not sent. */
static __always_inline __u64 announce_waker(struct task_struct *task,
                                            const struct process_view *view, __u32 pid)
{
    struct scratch *scratch = this_cpu(&scratches);
    struct counters *count = this_cpu(&counters);
    __u64 jiffy = bpf_jiffies64();

    if (!scratch || !count)
        return 0;
    if (begin_sample_as(true, scratch, task, NULL, view, pid, 0))
        append_user_stack(scratch, true);
    __builtin_memcpy(scratch->sample.thread_name, task->group_leader->comm, sizeof task->comm);
    sign(scratch, THREAD_RUNNING);
    if (is_unsure_of_slots(scratch)) {
        __u64 now = bpf_ktime_get_ns();

        /* The hash misses ops, so it can stand for this moment only. */
        if (is_busy_announcing(count, now))
            return 0;
        charge_announcement(count, now);
        scratch->sample.signature = mix(scratch->sample.signature, now);
    }

    __u64 signature = scratch->sample.signature;
    __u32 index = signature % ANNOUNCED_SITES;
    struct announcement *last = bpf_map_lookup_elem(&announced, &index);

    if (!last || (last->signature == signature && jiffy - last->time < WAKER_LIFE))
        return signature;
    scratch->sample.header.kind = RECORD_WAKER;
    scratch->sample.header.time = bpf_ktime_get_ns();
    if (ring_is_crowded() || !send_sample(scratch, NULL))
        return 0;
    *last = (struct announcement){signature, jiffy};
    return signature;
}

/* `view` and `pid` are of the task's process; NULL if it is no target. */
static __always_inline void describe_task(struct waker *waker, struct task_struct *task,
                                          const struct process_view *view, __u32 pid)
{
    if (view && !(task->flags & PF_KTHREAD)) {
        waker->kind = WAKER_TARGET;
        waker->thread = bpf_get_current_task(); /* a number, which the seal may multiply */
        waker->signature = announce_waker(task, view, pid);
    } else {
        waker->kind = task->flags & PF_KTHREAD ? WAKER_KERNEL_THREAD : WAKER_PROCESS;
        __builtin_memcpy(waker->name, task->group_leader->comm, sizeof waker->name);
    }
}

/* Interrupts are off here, as the scratch needs, unless a task wakes itself, which ends no wait. */
SEC("?tp_btf/sched_waking")
int BPF_PROG(waker_waking, struct task_struct *woken)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct cpu_context *cpu = this_cpu(&cpu_contexts);
    struct waker waker = {WAKER_UNSEEN};

    if (!cpu || task->pid == woken->pid || woken->exit_state)
        return 0;
    __u32 pid = pid_of(woken);
    struct process_view *view = view_of(woken, pid);

    if (!view)
        return 0;
    __s64 level = interrupt_level(cpu);

    if (level == 0 && task->tgid != woken->tgid) {
        pid = pid_of(task);
        view = view_of(task, pid);
    }
    if (level > 0 && (level == cpu->timer_level || level == cpu->wheel_level))
        waker.kind = WAKER_TIMER;
    else if (level > 0 || (level == 0 && (task->pid == 0 || serves_softirqs(woken))))
        waker.kind = WAKER_INTERRUPT;
    else if (level == 0)
        describe_task(&waker, task, view, pid);
    leave_waker(woken, &waker);
    return 0;
}
