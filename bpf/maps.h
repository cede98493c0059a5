/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The programs' settings and maps. */
#pragma once

#include "kernel.h"
#include "records.h"
#include "step.h"

const volatile struct settings settings = {};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* The processes being profiled, by PID. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_PROCESSES);
    __type(key, __u32);
    __type(value, struct process_view);
} targets SEC(".maps");

/* Targets whose last thread is on its way out: freeing their memory takes time too. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, __u32);
    __type(value, struct process_view);
} exiting SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 4096);
    __type(key, __u32);
    __type(value, struct code_layout);
} layouts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_UNWIND_PAGES);
    __type(key, struct unwind_page_key);
    __type(value, struct unwind_page);
} unwind_pages SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct counters);
} counters SEC(".maps");

#define CACHED_RULES 1024

struct cached_rule {
    __u64 pc;
    __u64 layout;
    struct unwind_rule rule;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, CACHED_RULES);
    __type(key, __u32);
    __type(value, struct cached_rule);
} rule_cache SEC(".maps");

#define STACK_BLOCK 1024
#define BODY_WORDS 2600 /* the most that can follow a sample_record */
#define BODY_SLACK 128  /* the most that is appended at once */

/*
 * The sample being built. Keeping the loops' state in a map also hides its values from the
 * verifier, which then checks each loop once instead of once for each value.
 */
struct scratch {
    struct entry_registers saved;
    struct process_view view;
    struct cursor cursor;
    struct unwind_rule rule;
    __u64 block_address;
    __u64 block[STACK_BLOCK / 8];
    __u64 used; /* words of the body */
    struct sample_record sample;
    __u64 body[BODY_WORDS + BODY_SLACK];
};

/* Its users all run with interrupts off, so one for each CPU is enough. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct scratch);
} scratches SEC(".maps");

static __always_inline void *this_cpu(void *map)
{
    __u32 zero = 0;

    return bpf_map_lookup_elem(map, &zero);
}

/* Where up to BODY_SLACK words can be appended to the sample. */
static __always_inline __u64 *body_end(struct scratch *scratch)
{
    __u64 used = scratch->used;

    barrier_var(used);
    if (used > BODY_WORDS)
        used = BODY_WORDS;
    return &scratch->body[used];
}

static __always_inline __u64 ring_fill(void)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

/* The last quarter of the ring is kept for samples cut down to their op and leaf. */
static __always_inline bool ring_is_crowded(void)
{
    return ring_fill() > settings.ring_size / 4 * 3;
}

/* The loader looks by itself every few ms, so waking it is for when that would be too late. */
static __always_inline long send(void *record, __u64 size, bool urgent)
{
    urgent = urgent || ring_fill() > settings.ring_size / 8;
    return bpf_ringbuf_output(&ring, record, size, urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
