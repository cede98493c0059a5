// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The sampler: runs on every tick of each CPU's timer. */
#include "exit.h"
#include "sample.h"
#include "wall.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static __always_inline void count_tick(struct counters *count, __u64 now)
{
    if (count->last_hit) {
        count->gaps++;
        count->gap_time += now - count->last_hit;
    }
    count->last_hit = now;
    count->taken++;
}

SEC("perf_event")
int on_tick(struct entry_registers *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct counters *count = this_cpu(&counters);
    struct scratch *scratch = this_cpu(&scratches);
    __u32 pid = pid_of(task);
    struct process_view *view = view_of(task, pid);

    if (!count || !scratch)
        return 0;
    if (!view) {
        count->last_hit = 0;
        return 0;
    }
    __u64 now = bpf_ktime_get_ns();
    bool is_user = is_in_user_mode(context);

    count_tick(count, now);
    if (begin_sample(scratch, task, is_user ? context : NULL, view, pid, now))
        append_user_stack(scratch, ring_is_crowded());
    if (!send_sample(scratch, is_user ? NULL : context))
        count->lost++;
    return 0;
}
