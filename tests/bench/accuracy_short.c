/*
 * A loop of two ops: "short", of SIZE units of one kind of work, and "long", a chain of 100
 * multiplications.
 *
 *     accuracy_short run CPU_SECONDS KIND SIZE
 *     accuracy_short time ROUNDS KIND SIZE    a line a round: the ns of a turn of the loop with
 *                                             both ops, with "long" alone and with "short" alone
 */
#include "accuracy.h"

#include <opscope.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#define LONG_STEPS 100
#define TURNS 4000
#define LINES (1 << 22) /* 256 MiB, more than the caches hold */
#define LINE_WORDS 8

enum kind {
    DEPENDENT,   /* multiplications that continue the long op's chain */
    INDEPENDENT, /* a chain of its own, which the CPU can run beside the long op's */
    MISSES,      /* loads that continue the long op's chain, each of which misses the caches */
};

static opscope_id short_op, long_op;
static long size;
static uint64_t *lines, position;

/* Visits every line before it repeats, in an order that no prefetcher follows. */
HELPER uint64_t miss(uint64_t value, uint64_t *at)
{
    for (long i = 0; i < size; i++) {
        *at = (*at * 1664525 + 1013904223) % LINES;
        /* The value stays 0, which the CPU learns only when the line arrives. */
        value = lines[*at * LINE_WORDS + value];
    }
    return value;
}

HELPER double loop(enum kind kind, bool has_short, bool has_long)
{
    uint64_t value = 0, own = 0, at = position;
    double start = cpu_seconds();

    for (long turn = 0; turn < TURNS; turn++) {
        if (has_short) {
            OPSCOPE(short_op);
            if (kind == DEPENDENT)
                value = chain(value, size);
            else if (kind == INDEPENDENT)
                own = chain(own, size);
            else
                value = miss(value, &at);
            OPSCOPE_KEEP(value);
        }
        if (has_long) {
            OPSCOPE(long_op);
            value = chain(value, LONG_STEPS);
        }
    }
    position = at;
    return (cpu_seconds() - start) * 1e9 / TURNS;
}

static FRAME double time_loop(enum kind kind, bool has_short, bool has_long)
{
    if (!has_short)
        return loop(DEPENDENT, false, true);
    if (kind == DEPENDENT)
        return has_long ? loop(DEPENDENT, true, true) : loop(DEPENDENT, true, false);
    if (kind == INDEPENDENT)
        return has_long ? loop(INDEPENDENT, true, true) : loop(INDEPENDENT, true, false);
    return has_long ? loop(MISSES, true, true) : loop(MISSES, true, false);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    double amount = strtod(argv[2], NULL);
    enum kind kind = strcmp(argv[3], "dependent") == 0     ? DEPENDENT
                     : strcmp(argv[3], "independent") == 0 ? INDEPENDENT
                                                           : MISSES;

    size = strtol(argv[4], NULL, 10);
    short_op = opscope_register("short");
    long_op = opscope_register("long");
    if (kind == MISSES)
        lines = mmap(NULL, sizeof *lines * LINE_WORDS * LINES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (lines == MAP_FAILED)
        return 1;
    OPSCOPE(opscope_register_label("phase", "loop"));
    if (strcmp(argv[1], "time") == 0)
        for (int round = 0; round < amount; round++)
            printf("%f %f %f\n", time_loop(kind, true, true), time_loop(kind, false, true),
                   time_loop(kind, true, false));
    else
        for (double end = cpu_seconds() + amount; cpu_seconds() < end;)
            time_loop(kind, true, true);
    return 0;
}
