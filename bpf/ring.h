/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The ring buffer to the loader, and how full it is. */
#pragma once

#include "maps.h"

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/*
 * Asking how full the ring is takes a cache line from the other CPUs. So once a CPU has found it
 * nearly empty, it takes that for granted this many times. Its part of the last quarter holds that
 * many samples, whatever the others do meanwhile.
 */
#define TRUSTING_TURNS 16

static __always_inline __u64 ring_fill(void)
{
    struct counters *count = this_cpu(&counters);

    if (count && count->trusting_turns > 0) {
        count->trusting_turns--;
        return 0;
    }
    __u64 fill = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
    if (count && fill < settings.ring_size / 16)
        count->trusting_turns = TRUSTING_TURNS;
    return fill;
}

/* The last quarter of the ring is kept for samples cut down to their op and leaf. */
static __always_inline bool ring_is_crowded(void)
{
    return ring_fill() > settings.ring_size / 4 * 3;
}

/* The loader looks by itself twice a second, so waking it is for when that would be too late. */
static __always_inline long send(void *record, __u64 size, bool urgent)
{
    urgent = urgent || ring_fill() > settings.ring_size / 8;
    return bpf_ringbuf_output(&ring, record, size, urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
