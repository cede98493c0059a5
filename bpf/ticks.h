/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Follows a CPU's timers, and says which of their ticks take a sample. */
#pragma once

#include "maps.h"

#define STALL 1000000       /* ns: a tick that is later than this was held up by a hypervisor */
#define BURST 100000        /* ns: and ticks that are closer than this were held up together */
#define SLOW_SAMPLE 15000   /* ns: several times what an ordinary stack takes */
#define SAME_INTERRUPT 4000 /* ns: a tick that follows this closely was already waiting */

/* Whether a sample says when the next is due, which only a timeline needs. */
const volatile bool foretells_samples = false;

/* By CPU. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct timer_table);
} timer_tables SEC(".maps");

struct cpu_clock {
    __u64 ticked_at[MAX_TIMERS];
    __u64 last_tick;  /* of any timer */
    __u64 slow_until; /* the end of the last slow sample, or of the ticks that waited for it */
    __u64 skip;       /* ticks to leave out before the next sample */
    __u64 rest;       /* ticks of that sample's stride that come after it */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_clock);
} cpu_clocks SEC(".maps");

static __always_inline __u64 period_began(const struct cpu_clock *clock,
                                          const struct timer_table *timers, __u64 timer)
{
    __u64 ticked_at = clock->ticked_at[timer];
    __u64 started_at = timers->started_at[timer];

    return ticked_at > started_at ? ticked_at : started_at;
}

/* One tick in each stride, at random, so that work that cycles on round times is not aliased. */
static __always_inline bool is_picked(struct cpu_clock *clock, __u64 stride)
{
    if (stride <= 1)
        return true;
    if (clock->skip) {
        clock->skip--;
        return false;
    }
    __u64 pick = bpf_get_prandom_u32() % stride;
    clock->skip = clock->rest + pick;
    clock->rest = stride - 1 - pick;
    return true;
}

/*
 * To be called for every tick; false if it is to count as missed. `periods` becomes how many of its
 * timer's periods it ends: more than one if the ticks before it were missed.
 */
static __always_inline bool follow_tick(struct cpu_clock *clock, const struct timer_table *timers,
                                        __u64 timer, __u64 now, __u64 *periods)
{
    barrier_var(timer);
    timer %= MAX_TIMERS;
    __u64 period = timers->period[timer];
    __u64 began = period_began(clock, timers, timer);
    __u64 gap = now > began ? now - began : 0;
    /* After a stall all the timers tick at once, but that time was not the thread's. */
    bool is_backlog = gap > period + STALL && now - clock->last_tick < BURST;

    *periods = gap > period ? (gap + period / 2) / period : 1;
    clock->ticked_at[timer] = clock->last_tick = now;
    return !is_backlog;
}

static __always_inline void note_end_of_sample(struct cpu_clock *clock, __u64 began)
{
    __u64 now = bpf_ktime_get_ns();

    if (now - began > SLOW_SAMPLE)
        clock->slow_until = now;
}

/*
 * Whether this tick came due during a slow sample. The thread has not moved since, so its sample
 * would be as slow, and would make further ticks due. The kernel takes such a chain for a hung
 * interrupt, and suspends all of the CPU's timers.
 */
static __always_inline bool is_overrun(struct cpu_clock *clock, __u64 now)
{
    if (now - clock->slow_until > SAME_INTERRUPT)
        return false;
    clock->slow_until = now;
    return true;
}

/* How long after `now`, when this sample began, the CPU's next one will come. */
static __always_inline __u64 time_to_next_sample(const struct cpu_clock *clock,
                                                 const struct timer_table *timers, __u64 now)
{
    __u64 next = ~0ULL;
    __u64 took = bpf_ktime_get_ns() - now;
    __u64 overrun_until = took > SLOW_SAMPLE ? now + took + SAME_INTERRUPT : 0;

    for (__u64 i = 0; i < MAX_TIMERS && timers->period[i]; i++) {
        __u64 due = period_began(clock, timers, i) + timers->period[i];
        due += due < overrun_until ? timers->period[i] : 0;
        next = due < next ? due : next;
    }
    return (next > now ? next - now : 1) + clock->skip * timers->mean_gap;
}
