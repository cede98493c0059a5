/*
 * A loop of two ops with no branch in them: "short", of SIZE units of one KIND of work, and "long",
 * a chain of 100 multiplications. Both are given to the compiler.
 *
 *     accuracy_short run CPU_SECONDS
 *     accuracy_short time ROUNDS    a line a round: the ns of a turn of the loop with both ops,
 *                                   with "long" alone and with "short" alone
 */
#include "../workloads/work.h"

#include <opscope.h>
#include <stdbool.h>
#include <string.h>

#ifndef KIND
#define KIND DEPENDENT
#define SIZE 100
#endif

#define TURNS 4000
#define LINES (1 << 22) /* 256 MiB, more than the caches hold */
#define CHAIN(value, steps)                                                                        \
    __asm__ __volatile__(".rept %c1; imul %0, %0; .endr" : "+r"(value) : "i"(steps))

enum kind {
    DEPENDENT,   /* multiplications that continue the long op's chain */
    INDEPENDENT, /* a chain of its own, which the CPU can run beside the long op's */
    MISSING,     /* a load that continues the long op's chain, and misses the caches */
};

static const enum kind kind = KIND;
static opscope_id short_op, long_op;
static uint64_t lines[KIND == MISSING ? LINES : 1][8], position;

HELPER double loop(bool has_short, bool has_long)
{
    uint64_t value = 0, own = 0, at = position;
    double start = cpu_seconds();

    for (long turn = 0; turn < TURNS; turn++) {
        if (has_short) {
            OPSCOPE(short_op);
            if (kind == DEPENDENT) {
                CHAIN(value, SIZE);
            } else if (kind == INDEPENDENT) {
                CHAIN(own, SIZE);
            } else {
                at = (at * 1664525 + 1013904223) % LINES; /* no prefetcher follows this */
                value = lines[at][value];                 /* 0, as the CPU learns only then */
            }
            OPSCOPE_KEEP(value);
        }
        if (has_long) {
            OPSCOPE(long_op);
            CHAIN(value, 100);
        }
    }
    position = at;
    return (cpu_seconds() - start) * 1e9 / TURNS;
}

int main(int argc, char **argv)
{
    double amount = number_argument(argc, argv, 2, 0);

    short_op = opscope_register("short");
    long_op = opscope_register("long");
    memset(lines, argc < 0, sizeof lines);
    OPSCOPE(opscope_register_label("phase", "loop"));
    if (argc > 1 && strcmp(argv[1], "time") == 0)
        for (int round = 0; round < amount; round++)
            printf("%f %f %f\n", loop(true, true), loop(false, true), loop(true, false));
    else
        for (double end = cpu_seconds() + amount; cpu_seconds() < end;)
            loop(true, true);
    return 0;
}
