/* What the workloads share. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define HELPER static inline __attribute__((always_inline, unused))

/* A function that keeps its own frame and its own name. */
#if defined(__clang__)
#define FRAME __attribute__((noinline, disable_tail_calls, unused))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls"), unused))
#endif

#if defined(__aarch64__)
#define SQUARE "mul %0, %0, %0"
#else
#define SQUARE "imul %0, %0"
#endif

/* Each step waits for the one before, so time is in proportion to steps: about 1 ns each. */
HELPER void work(long steps)
{
    uint64_t value = 3;

    for (long i = 0; i < steps; i++)
        __asm__ __volatile__(SQUARE : "+r"(value));
}

HELPER double seconds_on(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* This thread's CPU time. Working to it gives as many samples on a busy machine as on a quiet one.
 */
HELPER double cpu_seconds(void)
{
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

struct cpu_budget {
    double left;
    double read_at;
};

/*
 * A hypervisor can hold a CPU for tens of ms without reporting stolen time. The thread's clock then
 * jumps, and no tick comes. So one turn of a loop counts as this many seconds at most.
 */
#define LONGEST_TURN 0.01

HELPER void spend_cpu_time(struct cpu_budget *budget)
{
    double turn = cpu_seconds() - budget->read_at;

    budget->read_at += turn;
    budget->left -= turn < LONGEST_TURN ? turn : LONGEST_TURN;
}

/* Repeats a short statement for at least that many seconds of CPU time. */
#define FOR_CPU_TIME(seconds)                                                                      \
    for (struct cpu_budget budget = {seconds, cpu_seconds()}; budget.left > 0;                     \
         spend_cpu_time(&budget))

HELPER void work_for(double seconds)
{
    FOR_CPU_TIME (seconds)
        work(200000);
}

/* Unlike work_for(), it counts a stall of the host, as --wall does. */
HELPER void work_by_clock(double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        work(200000);
}

/* Tells the test that it may attach. */
HELPER void ready(void)
{
    puts("ready");
    fflush(stdout);
}

HELPER double number_argument(int argc, char **argv, int index, double otherwise)
{
    return index < argc ? strtod(argv[index], NULL) : otherwise;
}
