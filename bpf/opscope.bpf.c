// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The sampler: runs on every tick of each CPU's timers. */
#include "collect/events.h"
#include "collect/waker.h"
#include "collect/wall.h"
#include "context/probe_hit.h"
#include "exit.h"
#include "sample.h"
#include "strays.h"
#include "ticks.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("perf_event")
int on_tick(struct overflow *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct counters *count = this_cpu(&counters);
    struct scratch *scratch = this_cpu(&scratches);
    struct cpu_clock *clock = this_cpu(&cpu_clocks);
    __u32 cpu = bpf_get_smp_processor_id();
    const struct timer_table *timers = bpf_map_lookup_elem(&timer_tables, &cpu);
    __u32 pid = pid_of(task);
    struct process_view *view = view_of(task, pid);
    __u64 now = bpf_ktime_get_ns();
    __u64 periods;

    if (!count || !scratch || !clock || !timers)
        return 0;
    bool is_timely = follow_tick(clock, timers, context->period, now, &periods);
    if (is_timely && is_overrun(clock, now)) {
        count->overruns++;
        is_timely = false;
    }
    if (view) {
        count->ticks += is_timely;
        count->ticks_due += periods;
    }
    if (!is_timely || !is_picked(clock, timers->stride) || !view)
        return 0;
    bool is_user = is_in_user_mode(&context->registers);

    count->taken++;
    if (begin_sample(scratch, task, is_user ? &context->registers : NULL, view, pid, now))
        append_user_stack(scratch, ring_is_crowded());
    if (foretells_samples)
        scratch->sample.until_next = time_to_next_sample(clock, timers, now);
    if (!send_sample(scratch, is_user ? NULL : context))
        count->lost++;
    note_end_of_sample(clock, now);
    return 0;
}
